# The group `region` runs once for each region. Inside it, `load` waits only for its own region's `extract`.
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: groups}
spec:
  groups:
    - {id: region, upstream: [start], expand: {name: [kr, jp]}}
    - {id: region.checks, group: region, upstream: [region.load]}
  tasks:
    - {id: start, empty: {}}
    - {id: region.extract, group: region, bash: "echo sales-{{ item.name }}"}
    - {id: region.load, group: region, upstream: [region.extract], bash: "echo {{ ti.xcom_pull('region.extract') }}"}
    - {id: region.checks.rows, group: region.checks, empty: {}}
    - {id: region.checks.totals, group: region.checks, empty: {}}
    - {id: done, upstream: [region], empty: {}}

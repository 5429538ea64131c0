# `report` waits, with no pod, for a duration, a moment, and a task in the same day's run of `ingest`.
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: ingest}
spec:
  schedule: "@daily"
  tasks:
    - {id: load, bash: "echo loading {{ ds }}"}
---
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: report}
spec:
  schedule: "@daily"
  tasks:
    - {id: settle, wait: {duration: 2s}}
    - {id: day_is_over, wait: {until: "{{ data_interval_end }}"}}
    - {id: ingested, wait: {dag: ingest, tasks: [load], failedStates: [failed], timeout: 6h}}
    - {id: write, upstream: [settle, day_is_over, ingested], bash: "echo report for {{ ds }}"}

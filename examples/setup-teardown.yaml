# The cluster is deleted whether the query succeeds or not, and a failed query still fails the run.
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: setup-teardown}
spec:
  tasks:
    - {id: create_cluster, setup: true, bash: echo cluster-7}
    - {id: query, upstream: [create_cluster], bash: "echo querying {{ ti.xcom_pull('create_cluster') }}"}
    - id: delete_cluster
      upstream: [create_cluster, query]
      teardown: {}
      bash: echo deleting {{ ti.xcom_pull('create_cluster') }}

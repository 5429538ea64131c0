# `close-books` starts a run of `notify` for its own date, and waits for it with no pod.
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: notify}
spec:
  params: {sender: nobody}
  tasks:
    - id: send
      bash: echo "$SENDER closed {{ ds }}"
      env: {SENDER: "{{ params.sender }}"}
---
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: close-books}
spec:
  tasks:
    - id: notify
      triggerDag:
        dag: notify
        conf: {sender: "{{ dag.dag_id }}"}
        logicalDate: "{{ logical_date }}"
        waitForCompletion: true

# Four tasks pass data along. `transform` needs more memory than it is given, so the kernel kills it,
# and its retry policy tries again with three times as much.
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata:
  name: demo
spec:
  description: Extract, transform and load, with one OOM kill on the way
  params: {region: kr}
  tasks:
    - id: extract
      python:
        source: |
          def main(params):
              return {"region": params["region"], "rows": 42}
    - id: transform
      upstream: [extract]
      python:
        source: |
          def main(ti):
              workspace = b"x" * 100 * 2**20
              return ti.xcom_pull(task_ids="extract")["rows"] * 2
      executorConfig:
        resources: {limits: {memory: 64Mi}}
      retries: 1
      retryPolicy:
        rules:
          - {cause: [OOMKilled], action: retry, retryDelay: 0s, memoryFactor: 3}
    - id: load
      upstream: [transform]
      bash: echo "loaded $ROWS rows for {{ ds }}"
      env: {ROWS: "{{ ti.xcom_pull(task_ids='transform') }}"}
    - id: report
      upstream: [load]
      container: {command: [echo, "{{ ti.xcom_pull(task_ids='load') }}"]}
      executorConfig: {image: "busybox:1.35"}

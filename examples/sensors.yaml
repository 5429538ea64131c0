# One sensor keeps its pod between pokes. The other gives it up, and finds what it waits for on its second poke.
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: sensors}
spec:
  tasks:
    - id: marker_file
      bash: test -e /tmp/ready || { touch /tmp/ready; false; }
      sensor: {pokeInterval: 1s, timeout: 10m, exponentialBackoff: true, maxWait: 1m}
    - id: partner_upload
      python: {source: "def main(task_reschedule_count): return task_reschedule_count > 0"}
      sensor: {mode: reschedule, pokeInterval: 2s, timeout: 1h}
      executionTimeout: 60s
      retries: 2
    - {id: load, upstream: [marker_file, partner_upload], empty: {}}

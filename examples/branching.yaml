# A branch picks one of two loads, a short circuit stops when there is nothing to send,
# and only the latest run refreshes the dashboard.
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: branching}
spec:
  tasks:
    - id: pick
      branch: true
      python:
        source: |
          def main(logical_date):
              return "full_load" if logical_date.day == 1 else "incremental_load"
    - {id: full_load, upstream: [pick], bash: echo everything}
    - {id: incremental_load, upstream: [pick], bash: echo what is new}
    - {id: loaded, upstream: [full_load, incremental_load], triggerRule: none_failed_min_one_success, empty: {}}

    - id: any_complaints
      upstream: [loaded]
      shortCircuit: {}
      python: {source: "def main(): return []"}
    - {id: send_complaints, upstream: [any_complaints], bash: echo sending}

    - {id: latest, upstream: [loaded], latestOnly: {}}
    - {id: refresh_dashboard, upstream: [latest], bash: echo refreshing}

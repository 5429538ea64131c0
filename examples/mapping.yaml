# One instance for each file that `list` finds, and one for each set of arguments.
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: mapping}
spec:
  tasks:
    - id: list
      python: {source: "def main(): return ['orders.csv', 'returns.csv']"}
    - id: measure
      expand:
        file: {fromTask: list}
      maxActiveTisPerDagrun: 4
      python:
        source: "def main(file, factor): return len(file) * factor"
        kwargs: {factor: 10}
    - id: publish
      upstream: [measure]
      expandKwargs:
        - {region: kr, currency: KRW}
        - {region: jp, currency: JPY}
      bash: echo "{{ ti.xcom_pull('measure') | sum }} {{ item.currency }} for {{ item.region }}"

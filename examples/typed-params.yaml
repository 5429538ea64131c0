# A run whose conf breaks a schema is refused, with the key named. The UI makes its trigger form from these.
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: typed-params}
spec:
  params:
    region: {default: kr, schema: {enum: [kr, jp, us]}, description: Whose sales to export}
    limit: {default: 100, schema: {type: integer, minimum: 1}}
  tasks:
    - {id: export, bash: "echo exporting {{ params.limit }} rows for {{ params.region }}"}

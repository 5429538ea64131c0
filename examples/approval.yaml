# A person picks the target and the number of replicas:
#   kubedag tasks respond approval choose RUN --option production --params '{"replicas": 3}'
# After an hour with no answer, it is staging.
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: approval}
spec:
  tasks:
    - id: choose
      branch: true
      input:
        subject: Where should the model of {{ ds }} go?
        options: [staging, production]
        params:
          replicas: {default: 1, schema: {type: integer, minimum: 1, maximum: 9}}
        timeout: 1h
        defaults: [staging]
    - {id: staging, upstream: [choose], bash: echo deploying to staging}
    - id: production
      upstream: [choose]
      bash: echo "deploying {{ ti.xcom_pull('choose').params_input.replicas }} replicas"

# Generated from controller/kubedag/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pools.kubedag.io
spec:
  group: kubedag.io
  scope: Namespaced
  names:
    kind: Pool
    plural: pools
    categories:
    - kubedag
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Slots
      type: integer
      jsonPath: .spec.slots
    - name: Occupied
      type: integer
      jsonPath: .status.occupied
    - name: Waiting
      type: integer
      jsonPath: .status.waiting
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Slots that the Dags of a namespace share.
        type: object
        required:
        - spec
        properties:
          spec:
            description: How much the tasks that name this pool may do at once.
            properties:
              slots:
                description: How many slots there are. With 0, no task starts.
                minimum: 0
                type: integer
              description:
                description: What the pool protects.
                type: string
            required:
            - slots
            type: object
          status:
            description: How full it is. It lags by up to a second.
            properties:
              occupied:
                description: 'Slots in use. Default: 0.'
                type: integer
              waiting:
                description: 'Tasks that are ready and have no slot yet. Default: 0.'
                type: integer
            type: object

# Generated from controller/kubedag/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: answers.kubedag.io
spec:
  group: kubedag.io
  scope: Namespaced
  names:
    kind: Answer
    plural: answers
    categories:
    - kubedag
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Run
      type: string
      jsonPath: .spec.dagRun
    - name: Task
      type: string
      jsonPath: .spec.taskId
    - name: State
      type: string
      jsonPath: .status.state
    - name: Message
      type: string
      jsonPath: .status.message
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Answers a task that is awaiting input.
        type: object
        required:
        - spec
        properties:
          spec:
            description: A person's reply. It cannot be changed.
            properties:
              dagRun:
                description: The name of the DagRun.
                type: string
              taskId:
                description: The task that is `awaiting_input`.
                type: string
              mapIndex:
                description: 'Its map index. Default: -1.'
                type: integer
              options:
                description: The chosen options. May be left out where there is only one.
                items:
                  type: string
                type: array
              params:
                description: The values that were asked for.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - dagRun
            - taskId
            type: object
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: the spec cannot be changed; create another Answer
          status:
            description: What came of it.
            properties:
              state:
                description: 'pending, done or refused. Default: pending.'
                enum:
                - pending
                - done
                - refused
                type: string
                default: pending
              message:
                description: What was done, or why nothing was.
                type: string
              endDate:
                description: When. The object is removed some time after.
                format: date-time
                type: string
              conditions:
                description: '`Finished` and `Succeeded`.'
                items:
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    message:
                      description: Why, in a sentence.
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The generation of the spec that was judged.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
            type: object
            default: {}

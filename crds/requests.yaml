# Generated from controller/kubedag/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: requests.kubedag.io
spec:
  group: kubedag.io
  scope: Namespaced
  names:
    kind: Request
    plural: requests
    categories:
    - kubedag
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Dag
      type: string
      jsonPath: .spec.dag
    - name: Action
      type: string
      jsonPath: .spec.action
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
        description: Asks to clear, mark, cancel or pause.
        type: object
        required:
        - spec
        properties:
          spec:
            description: What to do, once. It cannot be changed.
            properties:
              taskIds:
                description: Ids of tasks or groups.
                items:
                  type: string
                type: array
              taskRegex:
                description: Tasks in whose id this is found.
                maxLength: 1000
                type: string
              mapIndexes:
                description: Only these indexes of the named tasks.
                items:
                  type: integer
                type: array
              upstream:
                description: 'Also everything before them. Default: false.'
                type: boolean
              downstream:
                description: 'Also everything after them. Default: false.'
                type: boolean
              onlyFailed:
                description: 'Only instances that are `failed` or `upstream_failed`. Default: false.'
                type: boolean
              action:
                description: '`clear` or `mark` tasks or whole runs, `cancel` runs, `pause` or `unpause` the Dag, or `forget`
                  the logs and the place in the schedule of a Dag that has been deleted.'
                enum:
                - clear
                - mark
                - cancel
                - pause
                - unpause
                - forget
                type: string
              dag:
                description: The name of a Dag in this namespace.
                minLength: 1
                type: string
              dagRun:
                description: One run, by its name or its run id. To mark or cancel, give this or a date.
                type: string
              startDate:
                description: Only runs with this logical date or a later one.
                type: string
              endDate:
                description: Only runs with this logical date or an earlier one.
                type: string
              past:
                description: 'Also all earlier runs. Default: false.'
                type: boolean
              future:
                description: 'Also all later runs. Default: false.'
                type: boolean
              recursive:
                description: 'Whether a clear goes on to the runs that the tasks triggered, and to the task that triggered
                  their run. Default: false.'
                type: boolean
              runOnLatestVersion:
                description: 'Whether a clear moves the run to the Dag''s latest version. Default: true.'
                type: boolean
              state:
                description: The state to mark with.
                enum:
                - success
                - failed
                - skipped
                type: string
            required:
            - action
            - dag
            type: object
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: the spec cannot be changed; create another Request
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

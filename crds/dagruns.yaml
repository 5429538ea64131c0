# Generated from controller/kubedag/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dagruns.kubedag.io
spec:
  group: kubedag.io
  scope: Namespaced
  names:
    kind: DagRun
    plural: dagruns
    categories:
    - kubedag
    shortNames:
    - dr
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
    - name: State
      type: string
      jsonPath: .status.state
    - name: Type
      type: string
      jsonPath: .status.runType
    - name: Logical date
      type: string
      jsonPath: .status.logicalDate
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Run id
      type: string
      jsonPath: .status.runId
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    selectableFields:
    - jsonPath: .spec.dag
    - jsonPath: .status.state
    - jsonPath: .status.runId
    schema:
      openAPIV3Schema:
        description: One run of a Dag.
        type: object
        required:
        - spec
        properties:
          spec:
            description: What to run. It cannot be changed.
            properties:
              dag:
                description: The name of a Dag in this namespace.
                minLength: 1
                type: string
              logicalDate:
                description: The date that the run is known by. By default now.
                type: string
              runId:
                description: An id that is unique within the Dag. By default made of the run's type and time.
                maxLength: 250
                minLength: 1
                type: string
              conf:
                description: Values for this run. They override the Dag's params.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              note:
                description: Why it was started.
                type: string
              runType:
                enum:
                - manual
                - scheduled
                - backfill
                - operator_triggered
                type: string
                description: 'What started it. The controller sets this on the runs that it makes. Default: manual.'
              dataInterval:
                description: The slice of time that it stands for. By default inferred from the logical date.
                properties:
                  start:
                    description: Its first moment.
                    format: date-time
                    type: string
                  end:
                    description: The moment after its last.
                    format: date-time
                    type: string
                required:
                - start
                - end
                type: object
              runAfter:
                description: It does not start before this moment.
                format: date-time
                type: string
              backfill:
                description: The Backfill that made it.
                type: string
              triggeredBy:
                description: The task that made it.
                properties:
                  dagRun:
                    description: The name of its DagRun.
                    type: string
                  taskId:
                    description: Its id.
                    type: string
                  mapIndex:
                    description: 'Its map index. Default: -1.'
                    type: integer
                required:
                - dagRun
                - taskId
                type: object
            required:
            - dag
            type: object
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: the spec cannot be changed; create another DagRun
          status:
            description: How the run is going.
            properties:
              state:
                enum:
                - queued
                - running
                - success
                - failed
                type: string
                description: 'queued, running, success or failed. Default: queued.'
                default: queued
              reason:
                description: Why it waits or has failed, in one word.
                type: string
              message:
                description: The same in a sentence.
                type: string
              runId:
                description: Its id within the Dag.
                type: string
              runType:
                enum:
                - manual
                - scheduled
                - backfill
                - operator_triggered
                type: string
                description: What started it.
              logicalDate:
                description: The date that it is known by.
                format: date-time
                type: string
              dataInterval:
                description: The slice of time that it stands for.
                properties:
                  start:
                    description: Its first moment.
                    format: date-time
                    type: string
                  end:
                    description: The moment after its last.
                    format: date-time
                    type: string
                required:
                - start
                - end
                type: object
              runAfter:
                description: When it was due.
                format: date-time
                type: string
              queuedAt:
                description: When it was accepted, or last opened again.
                format: date-time
                type: string
              startDate:
                description: When it began to run.
                format: date-time
                type: string
              endDate:
                description: When it ended.
                format: date-time
                type: string
              revision:
                description: The ControllerRevision that holds the version of the Dag that it runs.
                type: string
              key:
                description: Names its logs and XComs in the store. Unlike the UID, it survives a restore from a backup.
                type: string
              backfill:
                description: The Backfill that made it or last reprocessed it.
                type: string
              conf:
                description: The conf of a Backfill that reprocessed it, in place of the spec's.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              epoch:
                description: 'How many changes it has had. Default: 0.'
                type: integer
              change:
                description: The change that is being carried out.
                properties:
                  action:
                    description: '`clear` or `mark` the selected tasks, or `end` the run.'
                    enum:
                    - clear
                    - mark
                    - end
                    type: string
                  tasks:
                    description: The tasks to clear or mark.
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
                    type: object
                  state:
                    enum:
                    - none
                    - scheduled
                    - queued
                    - running
                    - success
                    - restarting
                    - failed
                    - skipped
                    - upstream_failed
                    - up_for_retry
                    - up_for_reschedule
                    - deferred
                    - awaiting_input
                    - removed
                    type: string
                    description: The state to mark them with, or to end the run in.
                  reason:
                    description: Why, in one word.
                    type: string
                  message:
                    description: Why, in a sentence.
                    type: string
                  keepChildren:
                    description: 'Whether a cleared task waits again for the run that it triggered, instead of triggering
                      another. Default: false.'
                    type: boolean
                required:
                - action
                - reason
                type: object
              applied:
                description: UIDs of the latest Requests and Backfills that changed it, so that none does so twice.
                items:
                  type: string
                type: array
              missedDeadlines:
                description: Positions of the Dag's deadlines that it has missed.
                items:
                  type: integer
                type: array
              outbox:
                description: What has happened and still needs its Callbacks made.
                items:
                  description: Something that callbacks are told of.
                  properties:
                    event:
                      description: success, failure, retry, skipped or deadline.
                      type: string
                    serial:
                      description: 'Tells this event from others of its kind: the try number, the run''s epoch or the deadline''s
                        position.'
                      type: integer
                    reason:
                      description: Why it happened, in one word.
                      type: string
                    cause:
                      description: How the try died, if it did so without a word.
                      enum:
                      - OOMKilled
                      - HeartbeatMissed
                      - PodDeleted
                      - Evicted
                      - NodeLost
                      - Killed
                      type: string
                    message:
                      description: Why it happened, in a sentence.
                      type: string
                    exception:
                      description: The dotted path of the exception.
                      type: string
                  required:
                  - event
                  - serial
                  type: object
                type: array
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

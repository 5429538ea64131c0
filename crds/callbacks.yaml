# Generated from controller/kubedag/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: callbacks.kubedag.io
spec:
  group: kubedag.io
  scope: Namespaced
  names:
    kind: Callback
    plural: callbacks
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
    - name: Event
      type: string
      jsonPath: .spec.notice.event
    - name: State
      type: string
      jsonPath: .status.state
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    selectableFields:
    - jsonPath: .spec.dag
    - jsonPath: .spec.dagRun
    - jsonPath: .status.state
    schema:
      openAPIV3Schema:
        description: One call of a callback, or one email. Its outcome changes no task and no run.
        type: object
        required:
        - spec
        properties:
          spec:
            description: Which callback, for what. It cannot be changed.
            properties:
              dag:
                description: The name of the Dag.
                type: string
              dagRun:
                description: The name of the DagRun.
                type: string
              taskId:
                description: The task that it is about. Absent for a Dag's callback.
                type: string
              mapIndex:
                description: 'That task''s map index. Default: -1.'
                type: integer
                default: -1
              revision:
                description: The version of the Dag that defines it.
                type: string
              position:
                description: Which of the event's callbacks it is. Absent for an email.
                type: integer
              notice:
                description: What happened.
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
            required:
            - dag
            - dagRun
            - revision
            - notice
            type: object
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: the spec cannot be changed; create another Callback
          status:
            description: The current try, and the ones before it.
            properties:
              tryNumber:
                description: 'Which try this is, from 1. Default: 0.'
                type: integer
                default: 0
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
                description: 'One of the fourteen task states. Default: none.'
                default: none
              reason:
                description: Why it is in that state, in one word.
                type: string
              cause:
                description: 'With the reason HeartbeatTimeout: how the try died.'
                enum:
                - OOMKilled
                - HeartbeatMissed
                - PodDeleted
                - Evicted
                - NodeLost
                - Killed
                type: string
              message:
                description: What happened, what was decided, and what comes next.
                type: string
              exception:
                description: The dotted path of the exception that ended the try.
                type: string
              exitCode:
                description: The exit code that ended the try.
                type: integer
              decision:
                description: What the retry policy answered.
                properties:
                  action:
                    description: 'retry, fail, reschedule or default. Default: default.'
                    enum:
                    - retry
                    - fail
                    - default
                    - reschedule
                    type: string
                  reason:
                    description: The policy's own words.
                    type: string
                  retryDelay:
                    description: The wait that it asked for.
                    minimum: 0
                    pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                    x-kubernetes-preserve-unknown-fields: true
                  memoryFactor:
                    description: The growth of memory that it asked for.
                    type: number
                  maxMemory:
                    description: The bound on that growth.
                    x-kubernetes-int-or-string: true
                  maxReschedules:
                    description: The bound on the number of reschedules.
                    type: integer
                  rescheduleTimeout:
                    description: The bound on the time spent rescheduled.
                    minimum: 0
                    pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              queuedAt:
                description: When its pod was asked for.
                format: date-time
                type: string
              startDate:
                description: When the try began.
                format: date-time
                type: string
              endDate:
                description: When it ended.
                format: date-time
                type: string
              pod:
                description: Its latest pod.
                properties:
                  name:
                    description: Its name.
                    type: string
                  image:
                    description: Its image.
                    type: string
                  memoryLimit:
                    description: Its memory limit.
                    type: string
                  supervised:
                    description: Whether kubedag's supervisor runs in it.
                    type: boolean
                  uid:
                    description: 'For a pod without a supervisor: its UID, stored before it is allowed to start.'
                    type: string
                  claim:
                    description: 'For a pod with one: the hash of the secret of the worker that claimed the attempt.'
                    type: string
                  released:
                    description: 'Whether the task''s processes in it are known to have ended. Default: false.'
                    type: boolean
                required:
                - name
                - image
                - supervised
                type: object
              attempt:
                description: 'How many pods it has had, over all tries. Default: 0.'
                type: integer
              live:
                description: 'Whether the latest pod is still meant to run the task. Default: false.'
                type: boolean
              attemptStart:
                description: When the task began in the latest pod.
                format: date-time
                type: string
              nextTryAt:
                description: When it runs again.
                format: date-time
                type: string
              used:
                description: What has been used up since it was last cleared.
                properties:
                  retries:
                    description: 'Retries used. Default: 0.'
                    type: integer
                  disruptions:
                    description: 'Disruption retries used. Default: 0.'
                    type: integer
                  replacements:
                    description: 'Pods of this try that were lost before the task began. Default: 0.'
                    type: integer
                  reschedules:
                    description: 'How often this try has been rescheduled. Default: 0.'
                    type: integer
                  firstReschedule:
                    description: When it first was.
                    format: date-time
                    type: string
                  firstStart:
                    description: When the first try began, which a sensor's timeout counts from.
                    format: date-time
                    type: string
                  memory:
                    description: The memory that a retry policy has raised the task to.
                    type: string
                type: object
              pool:
                description: The Pool whose slots it holds while it is live.
                type: string
              poolSlots:
                description: How many.
                type: integer
              awaited:
                description: What it waits for without a pod.
                properties:
                  until:
                    description: The moment.
                    format: date-time
                    type: string
                  dag:
                    description: The other Dag.
                    type: string
                  logicalDate:
                    description: The logical date of that Dag's run.
                    format: date-time
                    type: string
                  dagRun:
                    description: The name of the DagRun that the task triggers.
                    type: string
                  runId:
                    description: The id of that run.
                    type: string
                  conf:
                    description: The conf of that run, until it is made.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  subject:
                    description: The question.
                    type: string
                  body:
                    description: More about the question.
                    type: string
                  options:
                    description: What can be chosen.
                    items:
                      type: string
                    type: array
                  answer:
                    description: The UID of the Answer that was taken.
                    type: string
                type: object
              xcoms:
                description: The values that it left for other tasks.
                items:
                  description: A value that a task left for others.
                  properties:
                    key:
                      description: Its name. A task's result is `return_value`.
                      type: string
                    value:
                      description: The value as JSON text. A large one is in the store instead.
                      type: string
                    length:
                      description: How many items it has, if it is a list or a dict.
                      type: integer
                  required:
                  - key
                  type: object
                type: array
              follow:
                description: The direct downstream tasks that it chose, if it skips the others.
                items:
                  type: string
                type: array
              epoch:
                description: 'The run''s epoch when it was last cleared or marked. Default: 0.'
                type: integer
              history:
                description: The latest 100 ended tries, oldest first.
                items:
                  description: What a try came to, or is waiting for.
                  properties:
                    tryNumber:
                      description: 'Which try this is, from 1. Default: 0.'
                      type: integer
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
                      description: 'One of the fourteen task states. Default: none.'
                    reason:
                      description: Why it is in that state, in one word.
                      type: string
                    cause:
                      description: 'With the reason HeartbeatTimeout: how the try died.'
                      enum:
                      - OOMKilled
                      - HeartbeatMissed
                      - PodDeleted
                      - Evicted
                      - NodeLost
                      - Killed
                      type: string
                    message:
                      description: What happened, what was decided, and what comes next.
                      type: string
                    exception:
                      description: The dotted path of the exception that ended the try.
                      type: string
                    exitCode:
                      description: The exit code that ended the try.
                      type: integer
                    decision:
                      description: What the retry policy answered.
                      properties:
                        action:
                          description: 'retry, fail, reschedule or default. Default: default.'
                          enum:
                          - retry
                          - fail
                          - default
                          - reschedule
                          type: string
                        reason:
                          description: The policy's own words.
                          type: string
                        retryDelay:
                          description: The wait that it asked for.
                          minimum: 0
                          pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                          x-kubernetes-preserve-unknown-fields: true
                        memoryFactor:
                          description: The growth of memory that it asked for.
                          type: number
                        maxMemory:
                          description: The bound on that growth.
                          x-kubernetes-int-or-string: true
                        maxReschedules:
                          description: The bound on the number of reschedules.
                          type: integer
                        rescheduleTimeout:
                          description: The bound on the time spent rescheduled.
                          minimum: 0
                          pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    queuedAt:
                      description: When its pod was asked for.
                      format: date-time
                      type: string
                    startDate:
                      description: When the try began.
                      format: date-time
                      type: string
                    endDate:
                      description: When it ended.
                      format: date-time
                      type: string
                    pod:
                      description: Its latest pod.
                      properties:
                        name:
                          description: Its name.
                          type: string
                        image:
                          description: Its image.
                          type: string
                        memoryLimit:
                          description: Its memory limit.
                          type: string
                        supervised:
                          description: Whether kubedag's supervisor runs in it.
                          type: boolean
                        uid:
                          description: 'For a pod without a supervisor: its UID, stored before it is allowed to start.'
                          type: string
                        claim:
                          description: 'For a pod with one: the hash of the secret of the worker that claimed the attempt.'
                          type: string
                        released:
                          description: 'Whether the task''s processes in it are known to have ended. Default: false.'
                          type: boolean
                      required:
                      - name
                      - image
                      - supervised
                      type: object
                  type: object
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

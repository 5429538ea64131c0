# Generated from controller/kubedag/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dags.kubedag.io
spec:
  group: kubedag.io
  scope: Namespaced
  names:
    kind: Dag
    plural: dags
    categories:
    - kubedag
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Schedule
      type: string
      jsonPath: .spec.schedule
    - name: Paused
      type: boolean
      jsonPath: .status.paused
    - name: Tasks
      type: integer
      jsonPath: .status.taskCount
    - name: Next run
      type: string
      jsonPath: .status.nextRun.runAfter
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'A workflow: tasks, their order, and a schedule.'
        type: object
        required:
        - spec
        properties:
          spec:
            description: Tasks, their order and when they run.
            properties:
              dagId:
                description: The id that templates and Airflow's clients see. By default the object's name.
                maxLength: 250
                minLength: 1
                type: string
              description:
                description: What the Dag is for.
                type: string
              owner:
                description: Who looks after it.
                type: string
              tags:
                description: Words to find it by.
                items:
                  type: string
                type: array
              schedule:
                description: A cron text, a preset such as `@daily`, `@once`, or a duration. Without it the Dag runs only
                  when triggered.
                x-kubernetes-preserve-unknown-fields: true
              timetable:
                description: '`dataInterval`: a run stands for an interval, and starts at its end. `trigger`: it starts at
                  its logical date. Default: dataInterval.'
                enum:
                - dataInterval
                - trigger
                type: string
              interval:
                description: 'For the `trigger` timetable: the length of the data interval that ends when the run starts.'
                minimum: 0
                pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                x-kubernetes-preserve-unknown-fields: true
              timezone:
                description: 'The zone of the schedule, and of dates written without an offset. Default: UTC.'
                type: string
              startDate:
                description: The earliest logical date of a scheduled run.
                type: string
              endDate:
                description: The latest logical date of a scheduled run.
                type: string
              catchup:
                description: 'Whether every missed interval runs, or only the latest. Default: false.'
                type: boolean
              paused:
                description: 'Whether runs and tasks are held back. What has begun goes on. Default: false.'
                type: boolean
              maxActiveRuns:
                description: 'How many runs may be running at once. Backfills have a limit of their own. Default: 16.'
                minimum: 1
                type: integer
              maxActiveTasks:
                description: 'How many tasks of one run may have a pod at once. Default: 16.'
                minimum: 1
                type: integer
              dagrunTimeout:
                description: How long a run may be running before it fails.
                minimum: 0
                pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                x-kubernetes-preserve-unknown-fields: true
              params:
                description: 'Values that a run''s conf can override. Write `{default: ..., schema: ...}` to give one a JSON
                  schema.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              defaultArgs:
                description: Settings for every task that does not give its own.
                properties:
                  triggerRule:
                    enum:
                    - all_success
                    - all_failed
                    - all_done
                    - all_done_min_one_success
                    - all_done_setup_success
                    - all_skipped
                    - one_success
                    - one_failed
                    - one_done
                    - none_failed
                    - none_failed_min_one_success
                    - none_skipped
                    - always
                    type: string
                    description: 'What the direct upstream tasks must have come to for this one to run. Default: all_success.'
                  env:
                    description: Environment variables. Templated, and the safe way to hand a run's conf to a shell.
                    type: object
                    additionalProperties:
                      type: string
                  params:
                    description: Params that are added to the Dag's.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  executorConfig:
                    description: The pod's image, resources and more.
                    properties:
                      image:
                        description: The container image. The default is kubedag's own.
                        type: string
                      imagePullPolicy:
                        description: When the node pulls the image.
                        enum:
                        - Always
                        - IfNotPresent
                        - Never
                        type: string
                      imagePullSecrets:
                        description: Secrets for pulling the image, as in a pod.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      resources:
                        description: Requests and limits, as in a container.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      serviceAccountName:
                        description: The pod's service account. Only a pod that names one gets an API token.
                        type: string
                      env:
                        description: Environment variables, as in a container, `valueFrom` included.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      envFrom:
                        description: Secrets and ConfigMaps to take environment variables from, as in a container.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      volumes:
                        description: Volumes, as in a pod.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      volumeMounts:
                        description: Where the task sees the volumes, as in a container.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      nodeSelector:
                        description: Labels that the node must have.
                        type: object
                        additionalProperties:
                          type: string
                      tolerations:
                        description: Tolerations, as in a pod.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      affinity:
                        description: Affinity, as in a pod.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      priorityClassName:
                        description: The pod's PriorityClass.
                        type: string
                      labels:
                        description: Extra labels for the pod.
                        type: object
                        additionalProperties:
                          type: string
                      annotations:
                        description: Annotations for the pod.
                        type: object
                        additionalProperties:
                          type: string
                      supervised:
                        description: Whether a `bash` task runs under kubedag's Python supervisor. By default it does in kubedag's
                          own image, and where its templates or retry policy need Python.
                        type: boolean
                      podOverride:
                        description: Part of a Pod (`metadata`, `spec`), merged last. The task's container is named `base`.
                          It cannot change the pod's name, namespace, owner or restart policy, nor kubedag's labels.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  doXcomPush:
                    description: 'Whether the task''s result is kept as an XCom. Default: true.'
                    type: boolean
                  skipOnExitCode:
                    description: Exit codes that skip the task. By default 99 for `bash`, and none for `container`.
                    items:
                      type: integer
                    type: array
                  retries:
                    description: 'How many more tries may follow a failed one. Default: 0.'
                    minimum: 0
                    type: integer
                  retryDelay:
                    description: 'The wait before a retry. Default: 5m.'
                    minimum: 0
                    pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                    x-kubernetes-preserve-unknown-fields: true
                  retryExponentialBackoff:
                    description: 'Multiplies the wait after each retry, up to 24 hours: by 2 if true, or by this number. Default:
                      false.'
                    x-kubernetes-preserve-unknown-fields: true
                  retryJitter:
                    description: 'Whether backoff adds a repeatable jitter, of less than the wait itself. Default: true.'
                    type: boolean
                  maxRetryDelay:
                    description: The longest wait that backoff may reach.
                    minimum: 0
                    pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                    x-kubernetes-preserve-unknown-fields: true
                  retryPolicy:
                    description: Decides by exception, exit code or cause what a failure leads to.
                    properties:
                      rules:
                        description: Tried in order. The first match decides.
                        items:
                          description: What to do about one kind of failure. It matches if any of its exceptions, exit codes
                            or causes does.
                          properties:
                            exception:
                              description: Dotted paths of exception classes, resolved in the task's image.
                              x-kubernetes-preserve-unknown-fields: true
                            matchSubclasses:
                              description: 'Whether subclasses of those exceptions match too. Default: true.'
                              type: boolean
                            exitCode:
                              description: Exit codes of the task's process.
                              x-kubernetes-preserve-unknown-fields: true
                            cause:
                              description: 'Ways to die without a word: OOMKilled, HeartbeatMissed, PodDeleted, Evicted, NodeLost
                                or Killed.'
                              x-kubernetes-preserve-unknown-fields: true
                            action:
                              description: '`retry` within `retries`, `fail` at once, `reschedule` without using a try, or
                                the task''s `default`. Default: retry.'
                              enum:
                              - retry
                              - fail
                              - default
                              - reschedule
                              type: string
                            retryDelay:
                              description: The wait before the next try, in place of the task's.
                              minimum: 0
                              pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                              x-kubernetes-preserve-unknown-fields: true
                            reason:
                              description: Shown in the log and the status.
                              type: string
                            memoryFactor:
                              description: After an OOM kill, multiplies the memory of the next try.
                              exclusiveMinimum: true
                              maximum: 100
                              type: number
                              minimum: 1
                            maxMemory:
                              description: The most that `memoryFactor` may reach.
                              x-kubernetes-int-or-string: true
                            maxReschedules:
                              description: How often one try may be rescheduled before the standard retry applies.
                              minimum: 1
                              type: integer
                            rescheduleTimeout:
                              description: How long after a try's first reschedule the standard retry applies.
                              minimum: 0
                              pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                        type: array
                      default:
                        enum:
                        - retry
                        - fail
                        - default
                        type: string
                        description: 'The action when no rule matches. Default: default.'
                      custom:
                        description: Code that decides, in place of rules.
                        properties:
                          source:
                            description: A module that defines `evaluate`, or one `RetryPolicy` subclass.
                            type: string
                          callable:
                            description: '`package.module:name` of such a function, class or instance in the image.'
                            type: string
                          kwargs:
                            description: Arguments for the class.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      chain:
                        description: Policies asked in order, until one answers something other than `default`.
                        items:
                          description: Rules, or custom code.
                          properties:
                            rules:
                              description: Tried in order. The first match decides.
                              items:
                                description: What to do about one kind of failure. It matches if any of its exceptions, exit
                                  codes or causes does.
                                properties:
                                  exception:
                                    description: Dotted paths of exception classes, resolved in the task's image.
                                    x-kubernetes-preserve-unknown-fields: true
                                  matchSubclasses:
                                    description: 'Whether subclasses of those exceptions match too. Default: true.'
                                    type: boolean
                                  exitCode:
                                    description: Exit codes of the task's process.
                                    x-kubernetes-preserve-unknown-fields: true
                                  cause:
                                    description: 'Ways to die without a word: OOMKilled, HeartbeatMissed, PodDeleted, Evicted,
                                      NodeLost or Killed.'
                                    x-kubernetes-preserve-unknown-fields: true
                                  action:
                                    description: '`retry` within `retries`, `fail` at once, `reschedule` without using a try,
                                      or the task''s `default`. Default: retry.'
                                    enum:
                                    - retry
                                    - fail
                                    - default
                                    - reschedule
                                    type: string
                                  retryDelay:
                                    description: The wait before the next try, in place of the task's.
                                    minimum: 0
                                    pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                                    x-kubernetes-preserve-unknown-fields: true
                                  reason:
                                    description: Shown in the log and the status.
                                    type: string
                                  memoryFactor:
                                    description: After an OOM kill, multiplies the memory of the next try.
                                    exclusiveMinimum: true
                                    maximum: 100
                                    type: number
                                    minimum: 1
                                  maxMemory:
                                    description: The most that `memoryFactor` may reach.
                                    x-kubernetes-int-or-string: true
                                  maxReschedules:
                                    description: How often one try may be rescheduled before the standard retry applies.
                                    minimum: 1
                                    type: integer
                                  rescheduleTimeout:
                                    description: How long after a try's first reschedule the standard retry applies.
                                    minimum: 0
                                    pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                              type: array
                            default:
                              enum:
                              - retry
                              - fail
                              - default
                              type: string
                              description: 'The action when no rule matches. Default: default.'
                            custom:
                              description: Code that decides, in place of rules.
                              properties:
                                source:
                                  description: A module that defines `evaluate`, or one `RetryPolicy` subclass.
                                  type: string
                                callable:
                                  description: '`package.module:name` of such a function, class or instance in the image.'
                                  type: string
                                kwargs:
                                  description: Arguments for the class.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                          type: object
                        minItems: 1
                        type: array
                    type: object
                  disruptionRetries:
                    description: 'How many evictions, preemptions and lost nodes are retried at once, without using `retries`.
                      Default: 0.'
                    minimum: 0
                    type: integer
                  executionTimeout:
                    description: How long one try, or one poke of a rescheduling sensor, may run.
                    minimum: 0
                    pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                    x-kubernetes-preserve-unknown-fields: true
                  heartbeatTimeout:
                    description: How long the worker may be silent before the try counts as dead. The chart sets the default.
                    minimum: 0
                    pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                    x-kubernetes-preserve-unknown-fields: true
                  queuedTimeout:
                    description: How long the pod may take to start before the try fails. The chart sets the default.
                    minimum: 0
                    pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                    x-kubernetes-preserve-unknown-fields: true
                  startDate:
                    description: Runs with an earlier logical date leave this task out, unless they are backfills.
                    type: string
                  endDate:
                    description: Runs with a later logical date leave this task out.
                    type: string
                  dependsOnPast:
                    description: 'Whether it waits until it has succeeded or been skipped in the previous run. Default: false.'
                    type: boolean
                  waitForDownstream:
                    description: 'Whether it also waits for its direct downstream tasks in the previous run. Default: false.'
                    type: boolean
                  pool:
                    description: The Pool, in this namespace, whose slots it takes.
                    type: string
                  poolSlots:
                    description: 'How many of them. Default: 1.'
                    minimum: 1
                    type: integer
                  priorityWeight:
                    description: 'Of the tasks that wait for a slot, the one with the highest weight goes first. Default:
                      1.'
                    type: integer
                  maxActiveTisPerDag:
                    description: How many instances of this task may have a pod at once, over all runs.
                    minimum: 1
                    type: integer
                  maxActiveTisPerDagrun:
                    description: How many instances of this mapped task may have a pod at once in one run.
                    minimum: 1
                    type: integer
                  onSuccess:
                    description: Callbacks for when the task has succeeded.
                    x-kubernetes-preserve-unknown-fields: true
                  onFailure:
                    description: Callbacks for when it has failed for good.
                    x-kubernetes-preserve-unknown-fields: true
                  onRetry:
                    description: Callbacks for when a try has failed and another will follow.
                    x-kubernetes-preserve-unknown-fields: true
                  onSkipped:
                    description: Callbacks for when it has skipped itself.
                    x-kubernetes-preserve-unknown-fields: true
                  email:
                    description: Addresses to tell of failures and retries.
                    x-kubernetes-preserve-unknown-fields: true
                  emailOnFailure:
                    description: 'Whether a final failure is mailed. Default: true.'
                    type: boolean
                  emailOnRetry:
                    description: 'Whether a retry is mailed. Default: true.'
                    type: boolean
                type: object
              executorConfig:
                description: Pod settings for every task and callback.
                properties:
                  image:
                    description: The container image. The default is kubedag's own.
                    type: string
                  imagePullPolicy:
                    description: When the node pulls the image.
                    enum:
                    - Always
                    - IfNotPresent
                    - Never
                    type: string
                  imagePullSecrets:
                    description: Secrets for pulling the image, as in a pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  resources:
                    description: Requests and limits, as in a container.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    description: The pod's service account. Only a pod that names one gets an API token.
                    type: string
                  env:
                    description: Environment variables, as in a container, `valueFrom` included.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  envFrom:
                    description: Secrets and ConfigMaps to take environment variables from, as in a container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  volumes:
                    description: Volumes, as in a pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  volumeMounts:
                    description: Where the task sees the volumes, as in a container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  nodeSelector:
                    description: Labels that the node must have.
                    type: object
                    additionalProperties:
                      type: string
                  tolerations:
                    description: Tolerations, as in a pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  affinity:
                    description: Affinity, as in a pod.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  priorityClassName:
                    description: The pod's PriorityClass.
                    type: string
                  labels:
                    description: Extra labels for the pod.
                    type: object
                    additionalProperties:
                      type: string
                  annotations:
                    description: Annotations for the pod.
                    type: object
                    additionalProperties:
                      type: string
                  supervised:
                    description: Whether a `bash` task runs under kubedag's Python supervisor. By default it does in kubedag's
                      own image, and where its templates or retry policy need Python.
                    type: boolean
                  podOverride:
                    description: Part of a Pod (`metadata`, `spec`), merged last. The task's container is named `base`. It
                      cannot change the pod's name, namespace, owner or restart policy, nor kubedag's labels.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              tasks:
                description: The tasks.
                items:
                  description: One step of a Dag.
                  properties:
                    id:
                      description: 'Unique among the Dag''s tasks and groups: up to 250 letters, digits, `_`, `-` and `.`.'
                      maxLength: 250
                      minLength: 1
                      type: string
                    description:
                      description: What it is for.
                      type: string
                    upstream:
                      description: Tasks or groups that come directly before it.
                      items:
                        type: string
                      type: array
                    group:
                      description: The group that it is in.
                      type: string
                    expand:
                      description: 'Runs once for each combination of these inputs: lists, `{values: ...}` or `{fromTask:
                        ID}`. Functions take them by name, and templates as `item.NAME`.'
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    expandKwargs:
                      description: Runs once for each set of arguments in this list.
                      x-kubernetes-preserve-unknown-fields: true
                    triggerRule:
                      enum:
                      - all_success
                      - all_failed
                      - all_done
                      - all_done_min_one_success
                      - all_done_setup_success
                      - all_skipped
                      - one_success
                      - one_failed
                      - one_done
                      - none_failed
                      - none_failed_min_one_success
                      - none_skipped
                      - always
                      type: string
                      description: 'What the direct upstream tasks must have come to for this one to run. Default: all_success.'
                    env:
                      description: Environment variables. Templated, and the safe way to hand a run's conf to a shell.
                      type: object
                      additionalProperties:
                        type: string
                    params:
                      description: Params that are added to the Dag's.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    executorConfig:
                      description: The pod's image, resources and more.
                      properties:
                        image:
                          description: The container image. The default is kubedag's own.
                          type: string
                        imagePullPolicy:
                          description: When the node pulls the image.
                          enum:
                          - Always
                          - IfNotPresent
                          - Never
                          type: string
                        imagePullSecrets:
                          description: Secrets for pulling the image, as in a pod.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        resources:
                          description: Requests and limits, as in a container.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        serviceAccountName:
                          description: The pod's service account. Only a pod that names one gets an API token.
                          type: string
                        env:
                          description: Environment variables, as in a container, `valueFrom` included.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        envFrom:
                          description: Secrets and ConfigMaps to take environment variables from, as in a container.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        volumes:
                          description: Volumes, as in a pod.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        volumeMounts:
                          description: Where the task sees the volumes, as in a container.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        nodeSelector:
                          description: Labels that the node must have.
                          type: object
                          additionalProperties:
                            type: string
                        tolerations:
                          description: Tolerations, as in a pod.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        affinity:
                          description: Affinity, as in a pod.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        priorityClassName:
                          description: The pod's PriorityClass.
                          type: string
                        labels:
                          description: Extra labels for the pod.
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          description: Annotations for the pod.
                          type: object
                          additionalProperties:
                            type: string
                        supervised:
                          description: Whether a `bash` task runs under kubedag's Python supervisor. By default it does in
                            kubedag's own image, and where its templates or retry policy need Python.
                          type: boolean
                        podOverride:
                          description: Part of a Pod (`metadata`, `spec`), merged last. The task's container is named `base`.
                            It cannot change the pod's name, namespace, owner or restart policy, nor kubedag's labels.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    doXcomPush:
                      description: 'Whether the task''s result is kept as an XCom. Default: true.'
                      type: boolean
                    skipOnExitCode:
                      description: Exit codes that skip the task. By default 99 for `bash`, and none for `container`.
                      items:
                        type: integer
                      type: array
                    retries:
                      description: 'How many more tries may follow a failed one. Default: 0.'
                      minimum: 0
                      type: integer
                    retryDelay:
                      description: 'The wait before a retry. Default: 5m.'
                      minimum: 0
                      pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                      x-kubernetes-preserve-unknown-fields: true
                    retryExponentialBackoff:
                      description: 'Multiplies the wait after each retry, up to 24 hours: by 2 if true, or by this number.
                        Default: false.'
                      x-kubernetes-preserve-unknown-fields: true
                    retryJitter:
                      description: 'Whether backoff adds a repeatable jitter, of less than the wait itself. Default: true.'
                      type: boolean
                    maxRetryDelay:
                      description: The longest wait that backoff may reach.
                      minimum: 0
                      pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                      x-kubernetes-preserve-unknown-fields: true
                    retryPolicy:
                      description: Decides by exception, exit code or cause what a failure leads to.
                      properties:
                        rules:
                          description: Tried in order. The first match decides.
                          items:
                            description: What to do about one kind of failure. It matches if any of its exceptions, exit codes
                              or causes does.
                            properties:
                              exception:
                                description: Dotted paths of exception classes, resolved in the task's image.
                                x-kubernetes-preserve-unknown-fields: true
                              matchSubclasses:
                                description: 'Whether subclasses of those exceptions match too. Default: true.'
                                type: boolean
                              exitCode:
                                description: Exit codes of the task's process.
                                x-kubernetes-preserve-unknown-fields: true
                              cause:
                                description: 'Ways to die without a word: OOMKilled, HeartbeatMissed, PodDeleted, Evicted,
                                  NodeLost or Killed.'
                                x-kubernetes-preserve-unknown-fields: true
                              action:
                                description: '`retry` within `retries`, `fail` at once, `reschedule` without using a try,
                                  or the task''s `default`. Default: retry.'
                                enum:
                                - retry
                                - fail
                                - default
                                - reschedule
                                type: string
                              retryDelay:
                                description: The wait before the next try, in place of the task's.
                                minimum: 0
                                pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                                x-kubernetes-preserve-unknown-fields: true
                              reason:
                                description: Shown in the log and the status.
                                type: string
                              memoryFactor:
                                description: After an OOM kill, multiplies the memory of the next try.
                                exclusiveMinimum: true
                                maximum: 100
                                type: number
                                minimum: 1
                              maxMemory:
                                description: The most that `memoryFactor` may reach.
                                x-kubernetes-int-or-string: true
                              maxReschedules:
                                description: How often one try may be rescheduled before the standard retry applies.
                                minimum: 1
                                type: integer
                              rescheduleTimeout:
                                description: How long after a try's first reschedule the standard retry applies.
                                minimum: 0
                                pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                          type: array
                        default:
                          enum:
                          - retry
                          - fail
                          - default
                          type: string
                          description: 'The action when no rule matches. Default: default.'
                        custom:
                          description: Code that decides, in place of rules.
                          properties:
                            source:
                              description: A module that defines `evaluate`, or one `RetryPolicy` subclass.
                              type: string
                            callable:
                              description: '`package.module:name` of such a function, class or instance in the image.'
                              type: string
                            kwargs:
                              description: Arguments for the class.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                        chain:
                          description: Policies asked in order, until one answers something other than `default`.
                          items:
                            description: Rules, or custom code.
                            properties:
                              rules:
                                description: Tried in order. The first match decides.
                                items:
                                  description: What to do about one kind of failure. It matches if any of its exceptions,
                                    exit codes or causes does.
                                  properties:
                                    exception:
                                      description: Dotted paths of exception classes, resolved in the task's image.
                                      x-kubernetes-preserve-unknown-fields: true
                                    matchSubclasses:
                                      description: 'Whether subclasses of those exceptions match too. Default: true.'
                                      type: boolean
                                    exitCode:
                                      description: Exit codes of the task's process.
                                      x-kubernetes-preserve-unknown-fields: true
                                    cause:
                                      description: 'Ways to die without a word: OOMKilled, HeartbeatMissed, PodDeleted, Evicted,
                                        NodeLost or Killed.'
                                      x-kubernetes-preserve-unknown-fields: true
                                    action:
                                      description: '`retry` within `retries`, `fail` at once, `reschedule` without using a
                                        try, or the task''s `default`. Default: retry.'
                                      enum:
                                      - retry
                                      - fail
                                      - default
                                      - reschedule
                                      type: string
                                    retryDelay:
                                      description: The wait before the next try, in place of the task's.
                                      minimum: 0
                                      pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW])
                                        *)+)$
                                      x-kubernetes-preserve-unknown-fields: true
                                    reason:
                                      description: Shown in the log and the status.
                                      type: string
                                    memoryFactor:
                                      description: After an OOM kill, multiplies the memory of the next try.
                                      exclusiveMinimum: true
                                      maximum: 100
                                      type: number
                                      minimum: 1
                                    maxMemory:
                                      description: The most that `memoryFactor` may reach.
                                      x-kubernetes-int-or-string: true
                                    maxReschedules:
                                      description: How often one try may be rescheduled before the standard retry applies.
                                      minimum: 1
                                      type: integer
                                    rescheduleTimeout:
                                      description: How long after a try's first reschedule the standard retry applies.
                                      minimum: 0
                                      pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW])
                                        *)+)$
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                type: array
                              default:
                                enum:
                                - retry
                                - fail
                                - default
                                type: string
                                description: 'The action when no rule matches. Default: default.'
                              custom:
                                description: Code that decides, in place of rules.
                                properties:
                                  source:
                                    description: A module that defines `evaluate`, or one `RetryPolicy` subclass.
                                    type: string
                                  callable:
                                    description: '`package.module:name` of such a function, class or instance in the image.'
                                    type: string
                                  kwargs:
                                    description: Arguments for the class.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                            type: object
                          minItems: 1
                          type: array
                      type: object
                    disruptionRetries:
                      description: 'How many evictions, preemptions and lost nodes are retried at once, without using `retries`.
                        Default: 0.'
                      minimum: 0
                      type: integer
                    executionTimeout:
                      description: How long one try, or one poke of a rescheduling sensor, may run.
                      minimum: 0
                      pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                      x-kubernetes-preserve-unknown-fields: true
                    heartbeatTimeout:
                      description: How long the worker may be silent before the try counts as dead. The chart sets the default.
                      minimum: 0
                      pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                      x-kubernetes-preserve-unknown-fields: true
                    queuedTimeout:
                      description: How long the pod may take to start before the try fails. The chart sets the default.
                      minimum: 0
                      pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                      x-kubernetes-preserve-unknown-fields: true
                    startDate:
                      description: Runs with an earlier logical date leave this task out, unless they are backfills.
                      type: string
                    endDate:
                      description: Runs with a later logical date leave this task out.
                      type: string
                    dependsOnPast:
                      description: 'Whether it waits until it has succeeded or been skipped in the previous run. Default:
                        false.'
                      type: boolean
                    waitForDownstream:
                      description: 'Whether it also waits for its direct downstream tasks in the previous run. Default: false.'
                      type: boolean
                    pool:
                      description: The Pool, in this namespace, whose slots it takes.
                      type: string
                    poolSlots:
                      description: 'How many of them. Default: 1.'
                      minimum: 1
                      type: integer
                    priorityWeight:
                      description: 'Of the tasks that wait for a slot, the one with the highest weight goes first. Default:
                        1.'
                      type: integer
                    maxActiveTisPerDag:
                      description: How many instances of this task may have a pod at once, over all runs.
                      minimum: 1
                      type: integer
                    maxActiveTisPerDagrun:
                      description: How many instances of this mapped task may have a pod at once in one run.
                      minimum: 1
                      type: integer
                    onSuccess:
                      description: Callbacks for when the task has succeeded.
                      x-kubernetes-preserve-unknown-fields: true
                    onFailure:
                      description: Callbacks for when it has failed for good.
                      x-kubernetes-preserve-unknown-fields: true
                    onRetry:
                      description: Callbacks for when a try has failed and another will follow.
                      x-kubernetes-preserve-unknown-fields: true
                    onSkipped:
                      description: Callbacks for when it has skipped itself.
                      x-kubernetes-preserve-unknown-fields: true
                    email:
                      description: Addresses to tell of failures and retries.
                      x-kubernetes-preserve-unknown-fields: true
                    emailOnFailure:
                      description: 'Whether a final failure is mailed. Default: true.'
                      type: boolean
                    emailOnRetry:
                      description: 'Whether a retry is mailed. Default: true.'
                      type: boolean
                    bash:
                      description: A command for bash, or for sh where the image has no bash. Templated. Its last line is
                        the task's XCom.
                      type: string
                    python:
                      description: A Python function.
                      properties:
                        source:
                          description: A module that defines `main`. Never templated.
                          type: string
                        callable:
                          description: '`package.module:function`, found in the image or in the Dag''s `files`.'
                          pattern: '^[^: ]+[:.][^: ]+$'
                          type: string
                        args:
                          description: Positional arguments. Templated.
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                            nullable: true
                          type: array
                        kwargs:
                          description: Keyword arguments. Templated.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        multipleOutputs:
                          description: 'Whether each key of a returned dict also becomes an XCom. Default: false.'
                          type: boolean
                      type: object
                    container:
                      description: The image's own program.
                      properties:
                        command:
                          description: Replaces the image's entry point. Templated.
                          items:
                            type: string
                          type: array
                        args:
                          description: Replaces the image's arguments. Templated.
                          items:
                            type: string
                          type: array
                        workingDir:
                          description: Where the program starts.
                          type: string
                      type: object
                    empty:
                      description: Does nothing, with no pod.
                      properties: {}
                      type: object
                    latestOnly:
                      description: Skips its direct downstream tasks, unless the run is the latest scheduled one or a manual
                        one.
                      properties: {}
                      type: object
                    wait:
                      description: Waits for a moment, a duration or another Dag, with no pod.
                      properties:
                        until:
                          description: A date and time. Templated.
                          type: string
                        duration:
                          description: How long to wait from the start of the try.
                          minimum: 0
                          pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                          x-kubernetes-preserve-unknown-fields: true
                        dag:
                          description: The name or id of a Dag in this namespace, whose run of the same logical date is awaited.
                          type: string
                        tasks:
                          description: Tasks or groups of that run to wait for, in place of the run itself.
                          items:
                            type: string
                          type: array
                        logicalDate:
                          description: The logical date of that run, where it differs from this one's. Templated.
                          type: string
                        executionDelta:
                          description: How much earlier that run's logical date is than this one's.
                          minimum: 0
                          pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                          x-kubernetes-preserve-unknown-fields: true
                        allowedStates:
                          description: 'States that end the wait in success. Default: ["success"].'
                          items:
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
                          type: array
                        failedStates:
                          description: States that fail this task.
                          items:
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
                          type: array
                        skippedStates:
                          description: States that skip this task.
                          items:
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
                          type: array
                        timeout:
                          description: Bounds the whole wait, from the first try. A wait for a Dag has 7 days by default.
                          minimum: 0
                          pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                          x-kubernetes-preserve-unknown-fields: true
                        softFail:
                          description: 'Whether a timeout or a failed state skips the task instead of failing it. Default:
                            false.'
                          type: boolean
                      type: object
                    triggerDag:
                      description: Starts a run of another Dag, with no pod.
                      properties:
                        dag:
                          description: The name or id of a Dag in this namespace. Templated.
                          type: string
                        conf:
                          description: The new run's conf. Templated.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        logicalDate:
                          description: The new run's logical date, by default now. Templated.
                          type: string
                        runId:
                          description: The new run's id. Templated.
                          type: string
                        skipWhenAlreadyExists:
                          description: 'Whether the task is skipped instead of failed when that id is taken. Default: false.'
                          type: boolean
                        waitForCompletion:
                          description: 'Whether the task is `deferred` until that run ends. Default: false.'
                          type: boolean
                        allowedStates:
                          description: 'End states of that run in which this task succeeds. It fails in the others. Default:
                            ["success"].'
                          items:
                            enum:
                            - queued
                            - running
                            - success
                            - failed
                            type: string
                          type: array
                      required:
                      - dag
                      type: object
                    input:
                      description: Asks a person, with no pod.
                      properties:
                        subject:
                          description: The question. Templated.
                          type: string
                        body:
                          description: More about it. Templated.
                          type: string
                        options:
                          description: 'What can be chosen. Without options or params the question is an approval, and Reject
                            skips what follows. Default: ["Approve", "Reject"].'
                          items:
                            type: string
                          minItems: 1
                          type: array
                        multiple:
                          description: 'Whether several options can be chosen. Default: false.'
                          type: boolean
                        params:
                          description: Values to ask for, written like a Dag's `params`.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        defaults:
                          description: The options that are chosen when `timeout` passes.
                          items:
                            type: string
                          type: array
                        timeout:
                          description: How long to wait. Then `defaults` answer, and without them the task fails.
                          minimum: 0
                          pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                          x-kubernetes-preserve-unknown-fields: true
                        failOnReject:
                          description: 'Whether rejecting an approval fails the task. Default: false.'
                          type: boolean
                        branches:
                          description: 'For a task with `branch`: the task that each option leads to, where that is not the
                            option itself.'
                          type: object
                          additionalProperties:
                            type: string
                      required:
                      - subject
                      type: object
                    sensor:
                      description: Makes a `bash`, `python` or `container` task a sensor.
                      properties:
                        mode:
                          description: '`poke` keeps the pod between pokes. `reschedule` holds no pod and no slot between
                            them. Default: poke.'
                          enum:
                          - poke
                          - reschedule
                          type: string
                        pokeInterval:
                          description: 'The wait between pokes. Default: 60s.'
                          minimum: 0
                          pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                          x-kubernetes-preserve-unknown-fields: true
                        timeout:
                          description: 'Bounds the whole wait, from the first try. Default: 7d.'
                          minimum: 0
                          pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                          x-kubernetes-preserve-unknown-fields: true
                        softFail:
                          description: 'Whether running out of time skips the task instead of failing it. Default: false.'
                          type: boolean
                        exponentialBackoff:
                          description: 'Whether the wait doubles after each poke. Default: false.'
                          type: boolean
                        maxWait:
                          description: The longest wait that backoff may reach.
                          minimum: 0
                          pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                          x-kubernetes-preserve-unknown-fields: true
                        retryExitCode:
                          description: The one exit code that means "not yet", so that others are failures. By default every
                            non-zero code does.
                          type: integer
                      type: object
                    branch:
                      description: 'Whether the task''s result names the direct downstream tasks or groups to follow. The
                        rest are skipped. Default: false.'
                      type: boolean
                    shortCircuit:
                      description: Skips what follows unless the task's result is true.
                      properties:
                        ignoreDownstreamTriggerRules:
                          description: 'Whether everything downstream is skipped. If false, only the direct downstream tasks
                            are. Default: true.'
                          type: boolean
                      type: object
                    setup:
                      description: 'Whether it sets something up. It is cleared along with the tasks that need it. Default:
                        false.'
                      type: boolean
                    teardown:
                      description: Makes it the teardown of the setups among its upstream tasks.
                      properties:
                        onFailureFailDagrun:
                          description: 'Whether its failure fails the run. Default: false.'
                          type: boolean
                      type: object
                  required:
                  - id
                  type: object
                maxItems: 20000
                type: array
              groups:
                description: Task groups. A task joins one by its `group` field.
                items:
                  description: Tasks that are wired, shown and mapped together.
                  properties:
                    id:
                      description: 'Unique among the Dag''s tasks and groups: up to 250 letters, digits, `_`, `-` and `.`.'
                      maxLength: 250
                      minLength: 1
                      type: string
                    description:
                      description: What it is for.
                      type: string
                    upstream:
                      description: Tasks or groups that come directly before it.
                      items:
                        type: string
                      type: array
                    group:
                      description: The group that it is in.
                      type: string
                    expand:
                      description: 'Runs once for each combination of these inputs: lists, `{values: ...}` or `{fromTask:
                        ID}`. Functions take them by name, and templates as `item.NAME`.'
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    expandKwargs:
                      description: Runs once for each set of arguments in this list.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - id
                  type: object
                type: array
              files:
                description: Python modules and template files by relative path, for tasks to import and include.
                type: object
                additionalProperties:
                  type: string
              userMacros:
                description: '`module:name` of a dict of more values for templates. Templates are then rendered in the pod.'
                type: string
              onSuccess:
                description: Callbacks for when a run has succeeded.
                x-kubernetes-preserve-unknown-fields: true
              onFailure:
                description: Callbacks for when a run has failed.
                x-kubernetes-preserve-unknown-fields: true
              deadlines:
                description: Callbacks for runs that are not finished in time.
                items:
                  description: A callback for a run that is not finished in time.
                  properties:
                    reference:
                      description: 'What the time counts from: `logicalDate`, `queuedAt`, or a fixed date. Default: queuedAt.'
                      type: string
                    interval:
                      description: 'How long after that the run must be finished. Default: 0.'
                      minimum: 0
                      pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                      x-kubernetes-preserve-unknown-fields: true
                    callback:
                      description: What runs if it is not.
                      properties:
                        python:
                          description: A function, which may take `context`, `event`, `reason`, `cause`, `message` and `exception`
                            by name.
                          properties:
                            source:
                              description: A module that defines `main`. Never templated.
                              type: string
                            callable:
                              description: '`package.module:function`, found in the image or in the Dag''s `files`.'
                              pattern: '^[^: ]+[:.][^: ]+$'
                              type: string
                            args:
                              description: Positional arguments. Templated.
                              items:
                                x-kubernetes-preserve-unknown-fields: true
                                nullable: true
                              type: array
                            kwargs:
                              description: Keyword arguments. Templated.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            multipleOutputs:
                              description: 'Whether each key of a returned dict also becomes an XCom. Default: false.'
                              type: boolean
                          type: object
                        bash:
                          description: A command. Templated, with the same names.
                          type: string
                        env:
                          description: Environment variables. Templated.
                          type: object
                          additionalProperties:
                            type: string
                        executorConfig:
                          description: Merges over that of the task or Dag.
                          properties:
                            image:
                              description: The container image. The default is kubedag's own.
                              type: string
                            imagePullPolicy:
                              description: When the node pulls the image.
                              enum:
                              - Always
                              - IfNotPresent
                              - Never
                              type: string
                            imagePullSecrets:
                              description: Secrets for pulling the image, as in a pod.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            resources:
                              description: Requests and limits, as in a container.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            serviceAccountName:
                              description: The pod's service account. Only a pod that names one gets an API token.
                              type: string
                            env:
                              description: Environment variables, as in a container, `valueFrom` included.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            envFrom:
                              description: Secrets and ConfigMaps to take environment variables from, as in a container.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            volumes:
                              description: Volumes, as in a pod.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            volumeMounts:
                              description: Where the task sees the volumes, as in a container.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            nodeSelector:
                              description: Labels that the node must have.
                              type: object
                              additionalProperties:
                                type: string
                            tolerations:
                              description: Tolerations, as in a pod.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            affinity:
                              description: Affinity, as in a pod.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            priorityClassName:
                              description: The pod's PriorityClass.
                              type: string
                            labels:
                              description: Extra labels for the pod.
                              type: object
                              additionalProperties:
                                type: string
                            annotations:
                              description: Annotations for the pod.
                              type: object
                              additionalProperties:
                                type: string
                            supervised:
                              description: Whether a `bash` task runs under kubedag's Python supervisor. By default it does
                                in kubedag's own image, and where its templates or retry policy need Python.
                              type: boolean
                            podOverride:
                              description: Part of a Pod (`metadata`, `spec`), merged last. The task's container is named
                                `base`. It cannot change the pod's name, namespace, owner or restart policy, nor kubedag's
                                labels.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                        executionTimeout:
                          description: 'How long it may run. Default: 10m.'
                          minimum: 0
                          pattern: ^ *(?:[0-9]+(?:\.[0-9]+)?|(?:[0-9]+(?:\.[0-9]+)? ?(?:[mM][sS]|[smhdwSHDW]) *)+)$
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                  required:
                  - callback
                  type: object
                type: array
            required:
            - tasks
            type: object
          status:
            description: What the controller makes of the Dag.
            properties:
              conditions:
                description: '`Ready` is false, with the cause, when the Dag is invalid.'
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
              observedGeneration:
                description: The generation of the spec that this status is about.
                type: integer
              taskCount:
                description: How many tasks the Dag has.
                type: integer
              paused:
                description: 'Whether it is paused, by its spec or by a Request. Default: false.'
                type: boolean
              pauseOverride:
                description: The Request that overrides `spec.paused`.
                properties:
                  paused:
                    description: Whether it asked to pause or to go on.
                    type: boolean
                  specPaused:
                    description: '`spec.paused` at that time. The request holds until this changes.'
                    type: boolean
                required:
                - paused
                - specPaused
                type: object
              lastScheduled:
                description: The latest interval that the schedule has dealt with.
                properties:
                  logicalDate:
                    description: The date that the run is known by.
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
                    description: When it is due.
                    format: date-time
                    type: string
                required:
                - logicalDate
                - dataInterval
                - runAfter
                type: object
              nextRun:
                description: The next scheduled run.
                properties:
                  logicalDate:
                    description: The date that the run is known by.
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
                    description: When it is due.
                    format: date-time
                    type: string
                required:
                - logicalDate
                - dataInterval
                - runAfter
                type: object
            type: object

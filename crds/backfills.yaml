# Generated from controller/kubedag/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backfills.kubedag.io
spec:
  group: kubedag.io
  scope: Namespaced
  names:
    kind: Backfill
    plural: backfills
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
    - name: From
      type: string
      jsonPath: .spec.fromDate
    - name: To
      type: string
      jsonPath: .spec.toDate
    - name: State
      type: string
      jsonPath: .status.state
    - name: Total
      type: integer
      jsonPath: .status.total
    - name: Succeeded
      type: integer
      jsonPath: .status.succeeded
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    selectableFields:
    - jsonPath: .spec.dag
    schema:
      openAPIV3Schema:
        description: Runs a Dag for a range of past intervals.
        type: object
        required:
        - spec
        properties:
          spec:
            description: Which intervals to run. Only `paused`, `canceled` and `maxActiveRuns` can be changed.
            properties:
              dag:
                description: The name of a Dag in this namespace. It must have a repeating schedule.
                minLength: 1
                type: string
              fromDate:
                description: The earliest logical date. It may be before the Dag's `startDate`.
                type: string
              toDate:
                description: The latest logical date.
                type: string
              reprocessBehavior:
                description: 'Which existing runs are run again: none, the failed ones, or all that have ended. Default: none.'
                enum:
                - none
                - failed
                - completed
                type: string
              maxActiveRuns:
                description: 'How many of its runs may be running at once. They take no place from scheduled runs. Default:
                  10.'
                minimum: 1
                type: integer
              runBackwards:
                description: 'Whether the latest interval goes first. Default: false.'
                type: boolean
              dagRunConf:
                description: The conf of its runs.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              paused:
                description: 'Whether it starts no more runs for now. Default: false.'
                type: boolean
              canceled:
                description: 'Whether it starts no more runs for good, and cancels those that have not ended. Default: false.'
                type: boolean
            required:
            - dag
            - fromDate
            - toDate
            type: object
            x-kubernetes-validations:
            - rule: has(self.dag) == has(oldSelf.dag) && (!has(self.dag) || self.dag == oldSelf.dag)
              message: dag cannot be changed; create another Backfill
            - rule: has(self.fromDate) == has(oldSelf.fromDate) && (!has(self.fromDate) || self.fromDate == oldSelf.fromDate)
              message: fromDate cannot be changed; create another Backfill
            - rule: has(self.toDate) == has(oldSelf.toDate) && (!has(self.toDate) || self.toDate == oldSelf.toDate)
              message: toDate cannot be changed; create another Backfill
            - rule: has(self.reprocessBehavior) == has(oldSelf.reprocessBehavior) && (!has(self.reprocessBehavior) || self.reprocessBehavior
                == oldSelf.reprocessBehavior)
              message: reprocessBehavior cannot be changed; create another Backfill
            - rule: has(self.runBackwards) == has(oldSelf.runBackwards) && (!has(self.runBackwards) || self.runBackwards ==
                oldSelf.runBackwards)
              message: runBackwards cannot be changed; create another Backfill
            - rule: has(self.dagRunConf) == has(oldSelf.dagRunConf) && (!has(self.dagRunConf) || self.dagRunConf == oldSelf.dagRunConf)
              message: dagRunConf cannot be changed; create another Backfill
          status:
            description: How far it has come.
            properties:
              state:
                description: 'queued, running, paused, success, failed or canceled. Default: queued.'
                enum:
                - queued
                - running
                - paused
                - success
                - failed
                - canceled
                type: string
                default: queued
              message:
                description: Why it waits or has failed.
                type: string
              revision:
                description: The version of the Dag whose schedule gives its intervals.
                type: string
              total:
                description: How many intervals it covers.
                type: integer
              reached:
                description: 'How many of them it has dealt with. Default: 0.'
                type: integer
              skipped:
                description: 'How many already had a run that was left alone. Default: 0.'
                type: integer
              succeeded:
                description: 'How many of its runs have succeeded. Default: 0.'
                type: integer
              failed:
                description: 'How many have failed. Default: 0.'
                type: integer
              startDate:
                description: When it was accepted.
                format: date-time
                type: string
              endDate:
                description: When it ended.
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

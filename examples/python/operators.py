"""An operator and a sensor of one's own, a branch, a retry policy and a callback, imported from kubedag.sdk."""

from kubedag.sdk import (
    DAG,
    BaseOperator,
    BaseSensorOperator,
    BranchPythonOperator,
    EmptyOperator,
    ExceptionRetryPolicy,
    Param,
    RetryAction,
    RetryRule,
)


class ReadySensor(BaseSensorOperator):
    def poke(self, context):
        return context["task_reschedule_count"] > 0


class GreetOperator(BaseOperator):
    template_fields = ("name",)

    def __init__(self, *, name, **kwargs):
        super().__init__(**kwargs)
        self.name = name

    def execute(self, context):
        self.log.info("Hello, %s", self.name)
        return self.name


def announce(context):
    print(f"{context['dag'].dag_id} is done")


policy = ExceptionRetryPolicy([RetryRule(PermissionError, RetryAction.FAIL, reason="bad credentials")])

with DAG(
    "greetings",
    params={"name": Param("world", type="string"), "greet": True},
    default_args={"retries": 2, "retry_policy": policy},
    on_success_callback=announce,
):
    ready = ReadySensor(task_id="ready", mode="reschedule", poke_interval=1, timeout=600)
    choose = BranchPythonOperator(
        task_id="choose", python_callable=lambda params: "greet" if params["greet"] else "rest"
    )
    ready >> choose >> [GreetOperator(task_id="greet", name="{{ params.name }}"), EmptyOperator(task_id="rest")]

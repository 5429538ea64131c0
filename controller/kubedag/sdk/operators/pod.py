"""KubernetesPodOperator, as a `container` task: its pod is the task's own, with none beside it to watch it."""

from __future__ import annotations

import re

from kubedag.sdk.arguments import Unsupported, arguments, listed
from kubedag.sdk.base import BaseOperator
from kubedag.sdk.operators.bash import as_environment
from kubedag.worker.templates import is_template

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence
    from typing import Any

_XCOM_FILE = "/airflow/xcom/return.json"


class Secret:
    """A Kubernetes Secret, or one `key` of it, as environment variables (`env`) or as a `volume`."""

    def __init__(
        self, deploy_type: str, deploy_target: str | None, secret: str, key: str | None = None, items: Any = None
    ) -> None:
        if deploy_type not in ("env", "volume"):
            raise ValueError(f"a Secret's deploy_type is env or volume, not {deploy_type!r}")
        self.deploy_type, self.deploy_target = deploy_type, deploy_target
        self.secret, self.key, self.items = secret, key, items


@arguments
class KubernetesPodOperator(BaseOperator):
    image: str | None = None
    cmds: Sequence[str] | None = None
    arguments: Sequence[str] | None = None
    env_vars: dict[str, Any] | Sequence[Any] | None = None
    env_from: Sequence[Any] | None = None
    configmaps: Sequence[str] | None = None
    secrets: Sequence[Secret] | None = None
    volumes: Sequence[Any] | None = None
    volume_mounts: Sequence[Any] | None = None
    container_resources: Any = None
    image_pull_policy: str | None = None
    image_pull_secrets: str | Sequence[Any] | None = None
    service_account_name: str | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    node_selector: dict[str, str] | None = None
    affinity: Any = None
    tolerations: Sequence[Any] | None = None
    priority_class_name: str | None = None
    security_context: Any = None
    container_security_context: Any = None
    init_containers: Sequence[Any] | None = None
    ports: Sequence[Any] | None = None
    hostnetwork: bool = False
    host_aliases: Sequence[Any] | None = None
    dnspolicy: str | None = None
    dns_config: Any = None
    schedulername: str | None = None
    runtime_class_name: str | None = None
    termination_grace_period: int | None = None
    startup_timeout_seconds: int | None = None
    skip_on_exit_code: int | Collection[int] | None = None
    do_xcom_push: bool = False
    namespace: str | None = None
    config_file: str | None = None
    cluster_context: str | None = None
    kubernetes_conn_id: str | None = None
    pod_template_file: Any = None
    pod_template_dict: Any = None
    full_pod_spec: Any = None

    runs_python = False
    template_fields = ("cmds", "arguments", "env_vars")
    refused = {  # noqa: RUF012
        "cluster_context": "the pod runs in the Dag's own cluster",
        **dict.fromkeys(
            ("pod_template_file", "pod_template_dict", "full_pod_spec"), "give the pod's settings as arguments"
        ),
    }
    warned = {  # noqa: RUF012
        **dict.fromkeys(("namespace", "config_file", "kubernetes_conn_id"), "the pod runs in the Dag's namespace"),
        "executor_config": "no pod runs beside the operator's own",
    }
    _cosmetic = BaseOperator._cosmetic | {
        *("name", "random_name_suffix", "in_cluster", "get_logs", "container_logs", "log_events_on_failure"),
        *("is_delete_operator_pod", "on_finish_action", "reattach_on_restart", "log_pod_spec_on_failure"),
        *("deferrable", "poll_interval", "logging_interval", "startup_check_interval_seconds"),
    }

    def as_plain_task(self) -> dict[str, Any]:
        if not isinstance(self.image, str) or "{{" in self.image:
            raise Unsupported("an image that is missing, or known only at run time")
        if not all(isinstance(each or [], (list, tuple)) for each in (self.cmds, self.arguments)):
            raise Unsupported("cmds or arguments that are not lists; their items may be templates or results")
        variables: list[Any] = [] if isinstance(self.env_vars, dict) else listed(self.env_vars)
        plain = {each.name: each.value or "" for each in variables if not getattr(each, "value_from", None)}
        return {
            "container": {} if self._expands_variables() else self._program(),
            "env": as_environment(self.env_vars if isinstance(self.env_vars, dict) else plain) or None,
            "executorConfig": self._pod([each for each in variables if each.name not in plain]),
            "queuedTimeout": self.startup_timeout_seconds,
            "skipOnExitCode": listed(self.skip_on_exit_code) or None,
        }

    def _program(self) -> dict[str, Any]:
        return _given(command=self.cmds, args=self.arguments)

    def _expands_variables(self) -> bool:
        """Kubernetes fills in `$(NAME)`, but a task's own command is handed to it escaped. A podOverride is not."""
        text = " ".join(map(str, (*(self.cmds or ()), *(self.arguments or ()))))
        if not re.search(r"\$\([A-Z_][A-Z0-9_]*\)", text):
            return False
        if is_template(text):
            raise Unsupported("$(NAME) together with templates in cmds and arguments; let a shell read $NAME")
        return True

    def _pod(self, env: list[Any]) -> dict[str, Any]:
        env_from = [*listed(self.env_from), *({"configMapRef": {"name": name}} for name in listed(self.configmaps))]
        volumes, mounts = listed(self.volumes), listed(self.volume_mounts)
        for position, each in enumerate(self.secrets or ()):
            if each.deploy_type == "volume":
                volume = _given(secretName=each.secret, items=each.items)
                volumes.append({"name": f"secret-{position}", "secret": volume})
                mounts.append({"name": f"secret-{position}", "mountPath": each.deploy_target, "readOnly": True})
            elif each.key:
                source = {"secretKeyRef": {"name": each.secret, "key": each.key}}
                env.append({"name": (each.deploy_target or each.key).upper(), "valueFrom": source})
            else:
                env_from.append({"secretRef": {"name": each.secret}})
        pull_secrets = self.image_pull_secrets
        if isinstance(pull_secrets, str):
            pull_secrets = [{"name": name} for name in pull_secrets.split(",")]
        return _given(
            image=self.image,
            imagePullPolicy=self.image_pull_policy,
            imagePullSecrets=pull_secrets,
            resources=self.container_resources,
            serviceAccountName=self.service_account_name,
            env=env,
            envFrom=env_from,
            volumes=volumes,
            volumeMounts=mounts,
            nodeSelector=self.node_selector,
            tolerations=self.tolerations,
            affinity=self.affinity,
            priorityClassName=self.priority_class_name,
            labels=self.labels,
            annotations=self.annotations,
            podOverride=_given(spec=self._rest_of_spec()),
        )

    def _rest_of_spec(self) -> dict[str, Any]:
        container = _given(
            **(self._program() if self._expands_variables() else {}),
            securityContext=self.container_security_context,
            ports=self.ports,
            # A container task's result is its termination message.
            terminationMessagePath=self.do_xcom_push and _XCOM_FILE,
        )
        return _given(
            containers=container and [{"name": "base", **container}],
            initContainers=self.init_containers,
            securityContext=self.security_context,
            hostNetwork=self.hostnetwork,
            hostAliases=self.host_aliases,
            dnsPolicy=self.dnspolicy,
            dnsConfig=self.dns_config,
            schedulerName=self.schedulername,
            runtimeClassName=self.runtime_class_name,
            terminationGracePeriodSeconds=self.termination_grace_period,
        )


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}

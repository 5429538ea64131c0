"""Airflow's `executor_config`, as a manifest's `executorConfig`."""

from collections.abc import Mapping
from typing import Any

from kubedag.compiler.options import Json
from kubedag.compiler.values import to_json
from kubedag.sdk.arguments import Unsupported

_RESOURCES = {
    f"{bound}_{resource}": (f"{bound}s", resource.replace("_", "-"))
    for bound in ("request", "limit")
    for resource in ("cpu", "memory", "ephemeral_storage")
}


def executor_config(given: Mapping[str, Any]) -> Json:
    """A key that is none of Airflow's is taken for one of the manifest's, and checked with the rest of it."""
    flat = to_json(given)
    flat = {**flat.pop("KubernetesExecutor", {}), **flat}
    config: Json = {}
    for name, value in flat.items():
        if name in _RESOURCES:
            bound, resource = _RESOURCES[name]
            config.setdefault("resources", {}).setdefault(bound, {})[resource] = value
        elif name == "envs":
            config["env"] = [{"name": variable, "value": str(text)} for variable, text in value.items()]
        elif name in ("pod_template_file", "namespace"):
            raise Unsupported(f"{name} in executor_config; use pod_override, or the chart's defaults for pods")
        else:
            first, *rest = name.replace("node_selectors", "node_selector").split("_")
            config[first + "".join(map(str.title, rest))] = value
    # Airflow takes the first container for the task's, whatever its name.
    for container in config.get("podOverride", {}).get("spec", {}).get("containers", [])[:1]:
        container["name"] = "base"
        if "image" in container:
            config["image"] = container.pop("image")
    return config

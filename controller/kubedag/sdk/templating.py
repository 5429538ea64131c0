"""Renders an operator's templated arguments in its pod."""

from __future__ import annotations

from kubedag.sdk.arguments import templated_names
from kubedag.sdk.references import Reference
from kubedag.worker import templates

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from kubedag.worker.context import Context

# The Dag's own macros and filters, where the worker's Jinja finds them.
user_macros: dict[str, Any] = {}


def file_extensions(owner: object) -> tuple[str, ...]:
    """The endings that make a string the name of a template file."""
    return (*getattr(owner, "template_ext", ()), *(getattr(owner, "templates_exts", None) or ()))


class Renderer:
    """`results` came from other tasks, and are never taken for templates."""

    def __init__(self, owner: object, context: Context, results: Iterable[object] = ()) -> None:
        self._context, self._extensions = context, file_extensions(owner)
        self._done = {id(each) for each in results}
        native = getattr(owner, "render_template_as_native_obj", False)
        self._native = getattr(context["dag"], "render_template_as_native_obj", False) if native is None else native

    def render_fields(self, owner: Any) -> None:
        self._done.add(id(owner))
        for name in templated_names(owner):
            if hasattr(owner, name):
                setattr(owner, name, self.render(getattr(owner, name), shell=name == "bash_command"))

    def render(self, value: Any, *, shell: bool = False) -> Any:
        if id(value) in self._done:
            return value
        if isinstance(value, str):
            return self._render_text(value, shell)
        if isinstance(value, Reference):
            return value.resolve(self._context)
        if isinstance(value, (dict, list, tuple, set)):
            return self._render_items(value)
        if hasattr(type(value), "template_fields") and not hasattr(value, "task_id"):
            self.render_fields(value)
        return value

    def _render_items(self, given: Any) -> Any:
        items = list(given.values() if isinstance(given, dict) else given)
        rendered = [self.render(each) for each in items]
        if all(new is old for new, old in zip(rendered, items, strict=True)):
            return given
        if isinstance(given, dict):
            return dict(zip(given, rendered, strict=True))
        plain = next(kind for kind in (list, tuple, set) if isinstance(given, kind))
        return getattr(given, "_make", plain)(rendered)  # a named tuple keeps its names

    def _render_text(self, text: str, shell: bool) -> Any:
        if text.endswith(self._extensions):
            files = self._context.facts["files"]
            if text not in files:
                raise FileNotFoundError(
                    f"{text!r:.200} ends like the name of a template file, and the Dag's manifest has none of that "
                    "name. Compile with --include, or add a space at its end if it is no template."
                )
            text = files[text]
        if shell:
            return templates.render_shell(text, self._context)
        if self._native and templates.is_template(text):
            from kubedag.worker import jinja

            return jinja.render(text, self._context, jinja.Dialect(native=True))
        return templates.render(text, self._context)

"""Jinja templates. Jinja itself is loaded only for text that uses it."""

from __future__ import annotations

from kubedag.worker.context import map_strings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from kubedag.worker.context import Context


def is_template(text: str) -> bool:
    # `{#` alone does not count: it is far more often the shell's `${#name}` than a comment.
    return "{{" in text or "{%" in text or "#}" in text.partition("{#")[2].replace("${#}", "")


def check(text: str) -> None:
    """Raises ValueError, with the line, for bad syntax. Evaluates nothing."""
    if is_template(text):
        from kubedag.worker import jinja

        jinja.outline(text)


def needs_pod(text: str) -> bool:
    """Whether the template uses what the controller must not see or does not have."""
    if not is_template(text):
        return False
    from kubedag.worker import jinja

    outline = jinja.outline(text)
    return outline.includes or not outline.names.isdisjoint(("var", "conn"))


def included_files(text: str) -> tuple[str, ...]:
    """Those that a template names. One with bad syntax names none."""
    if "{%" not in text:
        return ()
    from kubedag.worker import jinja

    try:
        return jinja.outline(text).files
    except ValueError:
        return ()


def render(value: Any, context: Context) -> Any:
    """Renders each string in a value, through lists and dicts."""

    def render_text(text: str) -> str:
        if not is_template(text):
            return text
        from kubedag.worker import jinja

        return jinja.render(text, context)

    return map_strings(value, render_text)


def render_shell(text: str, context: Context) -> str:
    """Renders a command. Raises UnsafeTemplate if a value from whoever triggered the run would be shell syntax."""
    if not is_template(text):
        return text
    from kubedag.worker import shell_safety

    return shell_safety.render(text, context)

"""The Jinja sandbox, set up as Airflow's is."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from jinja2 import DictLoader, StrictUndefined, Template, TemplateSyntaxError, Undefined, nodes, pass_context
from jinja2.ext import Extension
from jinja2.sandbox import SandboxedEnvironment

from kubedag.worker.context import Context
from kubedag.worker.context_values import DATE_FORMATS

_outputs: ContextVar[list[str] | None] = ContextVar("outputs", default=None)


class Outline(NamedTuple):
    names: frozenset[str]
    includes: bool
    # Whether it can write computed text other than through `{{ }}`.
    block_output: bool


@dataclass(frozen=True)
class Dialect:
    undefined: type[Undefined] = StrictUndefined
    extensions: tuple[type[Extension], ...] = ()
    # Whether a template gives the Python value that it stands for, and not its text.
    native: bool = False


AIRFLOW = Dialect()


@lru_cache(maxsize=1024)
def outline(text: str) -> Outline:
    try:
        tree = _environment((), None, AIRFLOW).parse(text)
        return Outline(
            names=frozenset(node.name for node in tree.find_all(nodes.Name)),
            includes=tree.find((nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)) is not None,  # type: ignore[arg-type]
            block_output=tree.find((nodes.FilterBlock, nodes.CallBlock)) is not None,  # type: ignore[arg-type]
        )
    except TemplateSyntaxError as error:
        raise ValueError(f"line {error.lineno} of the template: {error.message}") from None
    except RecursionError:
        raise ValueError("the template is nested too deeply") from None


def render(text: str, context: Context, dialect: Dialect = AIRFLOW, outputs: list[str] | None = None) -> str:
    """Renders a template, and adds the text of each `{{ }}` to `outputs`."""
    used, facts = outline(text), context.facts
    files = tuple(facts["files"].items()) if used.includes else ()
    template = _compile(_environment(files, facts["user_macros"], dialect), text)
    values = {name: context[name] for name in context if used.includes or name in used.names}
    token = _outputs.set(outputs)
    try:
        return template.render(values)
    finally:
        _outputs.reset(token)


@pass_context  # keeps Jinja from calling it while compiling
def _note_output(_context: object, value: object) -> object:
    if (outputs := _outputs.get()) is not None:
        outputs.append(str(value))
    return value


def _format_date(write: Callable[[Any], str], moment: Any) -> str | None:
    return None if moment is None else write(moment)


def _native_sandbox() -> type[SandboxedEnvironment]:
    from jinja2.nativetypes import NativeEnvironment

    return type("NativeSandbox", (SandboxedEnvironment, NativeEnvironment), {})


@lru_cache(maxsize=32)
def _environment(files: tuple[tuple[str, str], ...], user_macros: str | None, dialect: Dialect) -> SandboxedEnvironment:
    environment = (_native_sandbox() if dialect.native else SandboxedEnvironment)(
        loader=DictLoader(dict(files)),
        undefined=dialect.undefined,
        extensions=["jinja2.ext.do", *dialect.extensions],
        finalize=_note_output,
    )
    environment.filters.update({name: partial(_format_date, write) for name, write in DATE_FORMATS.items()})
    if user_macros:
        from kubedag.worker.user_code import find

        macros = dict(find(user_macros))
        environment.filters.update(macros.pop("__filters__", {}))
        environment.globals.update(macros)
    return environment


@lru_cache(maxsize=1024)
def _compile(environment: SandboxedEnvironment, text: str) -> Template:
    return environment.from_string(text)

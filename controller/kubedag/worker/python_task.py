"""Calls a `python` task's function."""

from __future__ import annotations

import inspect
import logging
import sys
from collections.abc import Mapping

from kubedag.worker import templates, user_code

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any

    from kubedag.worker.context import Context
    from kubedag.worker.protocol import Python


def start_logging() -> None:
    logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")


def prepare(python: Python, context: Context) -> Callable[[], Any]:
    """Loads the function and works out its arguments. A sensor calls the result again for each poke."""
    start_logging()
    function = _function(python)
    args = templates.render(python["args"], context)
    kwargs = templates.render(python["kwargs"], context)
    kwargs = {**_wanted(function, len(args), context), **kwargs}
    return lambda: settle(function(*args, **kwargs))


def settle(value: Any) -> Any:
    """The value or, from an async function, what it comes to."""
    if not inspect.isawaitable(value):
        return value
    import asyncio

    async def wait(awaitable: Awaitable[Any]) -> Any:
        return await awaitable

    return asyncio.run(wait(value))


def outputs(value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise TypeError(
            f"python.multipleOutputs needs a dict with text keys, but the function returned {value!r:.100}."
        )
    return value


def _function(python: Python) -> Any:
    if python["source"] is None:
        return user_code.find(python["callable"] or "")
    module = user_code.load(python["source"], "task_source")
    if not callable(getattr(module, "main", None)):
        raise TypeError("python.source defines no function called `main`. Add `def main(): ...`.")
    return module.main


def _wanted(function: Callable[..., Any], positional: int, context: Context) -> dict[str, Any]:
    """The context values and mapped arguments that the function takes by name."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # a builtin that does not say
        return {}
    filled = {each.name for each in parameters[:positional] if each.kind is each.POSITIONAL_OR_KEYWORD}
    names = {each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
    item = context["item"]
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        names.update(context, item)
    names -= filled
    values = {"context": context} if "context" in names else {}
    values.update({name: context[name] for name in context if name in names})
    values.update({name: item[name] for name in item if name in names})
    return values

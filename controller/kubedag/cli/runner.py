"""Runs one command of the table through Typer."""

import atexit
import gc
import inspect
import os
import sys
from collections.abc import Callable, Coroutine
from importlib import import_module
from typing import Annotated, Any, Literal

import typer

from kubedag.cli import output
from kubedag.cli.session import Session
from kubedag.cli.table import COMMANDS, OPTIONS

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def run(words: str, arguments: list[str]) -> int:
    # Most of a command's time is imports, which make many objects and no garbage: not now, and not at the exit.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    target, summary = COMMANDS[words]
    module, _, name = target.partition(":")
    function = getattr(import_module(f"kubedag.cli.{module}"), name)
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    details = inspect.getdoc(function) or ""
    app.command(help=f"{summary}\n\n{details}", context_settings={"help_option_names": ["-h", "--help"]})(
        _with_common_options(function)
    )
    try:
        code = typer.main.get_command(app).main(arguments, f"kubedag {words}", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        output.note(f"error: {error.format_message().rstrip('.')}; see kubedag {words} --help")
        return error.exit_code
    except UnicodeEncodeError as error:
        output.note(
            f"error: {error.object[:200]!a} cannot be written as {error.encoding}; check the terminal's encoding"
        )
        return 1
    except output.Failure as error:
        output.note(f"error: {error}")
        return 1
    except (KeyboardInterrupt, typer.Abort):
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return _PIPE_CLOSED
    return int(code or 0)


def _with_common_options(function: Callable[..., Any]) -> Callable[..., Any]:
    own = dict(inspect.signature(function, eval_str=True).parameters)
    takes_session = own.pop("session", None) is not None

    def command(**given: Any) -> Any:
        session = Session(**{name: given.pop(f"common_{name}") for name in OPTIONS})
        result = function(session, **given) if takes_session else function(**given)
        return _to_its_end(session, result) if inspect.iscoroutine(result) else result

    common = [_common_option(name) for name in OPTIONS]
    command.__signature__ = inspect.Signature([*own.values(), *common])  # type: ignore[attr-defined]
    return command


def _common_option(name: str) -> inspect.Parameter:
    flags, value, text = OPTIONS[name]
    kind: Any = Literal["table", "json"] if name == "output" else str
    annotation = Annotated[kind | None, typer.Option(*flags, metavar=value, help=text)]
    return inspect.Parameter(f"common_{name}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _to_its_end(session: Session, command: Coroutine[Any, Any, Any]) -> Any:
    import asyncio

    async def within_session() -> Any:
        async with session.opened():
            return await command

    return asyncio.run(within_session())

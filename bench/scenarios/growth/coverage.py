"""Which commands and routes a list of calls leaves out."""

from collections.abc import Iterable

from fastapi.routing import iter_route_contexts
from starlette.routing import compile_path

from bench.scenarios.growth.site import THEN, request_of
from kubedag.cli.table import COMMANDS
from kubedag.server.app import create_app
from kubedag.server.settings import Settings

# Routes that only the command uses, by a command that spends its time in each.
_BEHIND = {"tasks logs": "GET /store/read", "dags list-runs": "GET /store/read-many"}


def _routes() -> list[tuple[str, str]]:
    """In the order in which the server tries them. A mount has no methods."""
    return [
        (method, f"{route.path}" if route.methods else f"{route.path}/{{file:path}}")
        for route in iter_route_contexts(create_app(Settings()).routes)
        for method in route.methods or ["GET"]
    ]


def left_out(calls: Iterable[str]) -> list[str]:
    made = [each for call in calls for each in call.split(THEN)]
    commands = {words for words in COMMANDS for each in made if f"{each} ".startswith(f"kubedag {words} ")}
    made += [route for command, route in _BEHIND.items() if command in commands]
    routes = {route: compile_path(route[1])[0] for route in _routes()}
    reached = {
        next((route for route, form in routes.items() if route[0] == method and form.match(path.split("?")[0])), None)
        for method, path, _ in map(request_of, made)
    }
    return [
        *(f"kubedag {words}" for words in COMMANDS if words not in commands),
        *(" ".join(route) for route in routes if route not in reached),
    ]

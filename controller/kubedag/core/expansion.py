"""How many instances a mapped task has, and what each of them gets."""

from collections.abc import Collection, Sequence
from typing import Any

from kubedag.api import limits
from kubedag.api.base import Json
from kubedag.api.mapping import GraphNode, MapSource
from kubedag.api.states import State
from kubedag.api.tries import TryStatus


def source_length(source: MapSource, producers: Collection[TryStatus], *, mapped: bool) -> int:
    """A mapped producer gives one item for each instance that left the XCom. Raises ValueError."""
    xcoms = [xcom for status in producers if status.state is State.SUCCESS and (xcom := status.xcom(source.key))]
    if mapped:
        return len(xcoms)
    if not xcoms:
        raise ValueError(f"task {source.from_task!r} left no XCom {source.key!r} to expand over")
    if xcoms[0].length is None:
        raise ValueError(f"the XCom {source.key!r} of task {source.from_task!r} is no list or dict")
    return xcoms[0].length


def check_width(width: int) -> int:
    if width > limits.MAP_LENGTH:
        raise ValueError(f"{width:,} instances are more than the limit of {limits.MAP_LENGTH:,}")
    return width


def as_items(values: list[Any] | Json) -> list[Any]:
    return values if isinstance(values, list) else [list(pair) for pair in values.items()]


def arguments(node: GraphNode, inputs: Sequence[Sequence[Any]], index: int) -> Json:
    """`inputs` are in the order of `node.sources`. In a product the last varies fastest. Raises ValueError."""
    picked: list[Any] = []
    for items in reversed(inputs):
        index, position = divmod(index, len(items)) if items else (1, 0)
        picked = [*items[position : position + 1], *picked]
    if index:
        raise ValueError("the input has changed since this task was expanded; clear it with its upstream task")
    if node.expand:
        return dict(zip(node.expand, picked, strict=True))
    if not isinstance(picked[0], dict):
        raise ValueError(f"expandKwargs needs dicts of arguments, not {picked[0]!r:.200}")
    return picked[0]

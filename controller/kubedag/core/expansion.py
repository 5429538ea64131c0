"""How many instances a mapped task has, and what each of them gets."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

from kubedag.api import limits
from kubedag.api.base import Json
from kubedag.api.mapping import GraphNode, MapSource
from kubedag.api.states import State
from kubedag.api.tries import TryStatus

_WIDTHS: dict[str, Callable[[Sequence[int]], int]] = {
    "product": math.prod,
    "zip": min,
    "zipLongest": max,
    "concat": sum,
}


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


def width_of(node: GraphNode, lengths: Sequence[int]) -> int:
    """Raises ValueError."""
    width = _WIDTHS[node.combine](lengths)
    if width > limits.MAP_LENGTH:
        raise ValueError(f"{width:,} instances are more than the limit of {limits.MAP_LENGTH:,}")
    return width


def as_items(values: list[Any] | Json) -> list[Any]:
    return values if isinstance(values, list) else [list(pair) for pair in values.items()]


def arguments(node: GraphNode, inputs: Sequence[Sequence[Any]], index: int) -> Json:
    """`inputs` are in the order of `node.sources`. In a product the last varies fastest. Raises ValueError."""
    lengths = [len(items) for items in inputs]
    if index >= width_of(node, lengths):
        raise ValueError("the input has changed since this task was expanded; clear it with its upstream task")
    if node.expand:
        places = zip(node.expand, inputs, _positions(node.combine, lengths, index), strict=True)
        return {name: items[position] for name, items, position in places if 0 <= position < len(items)}
    if not isinstance(picked := inputs[0][index], dict):
        raise ValueError(f"expandKwargs needs dicts of arguments, not {picked!r:.200}")
    return picked


def _positions(combine: str, lengths: Sequence[int], index: int) -> list[int]:
    """Where in each input an instance's value is."""
    if combine == "product":
        return [index // math.prod(lengths[nth + 1 :]) % length for nth, length in enumerate(lengths)]
    return [index - sum(lengths[:nth]) if combine == "concat" else index for nth in range(len(lengths))]

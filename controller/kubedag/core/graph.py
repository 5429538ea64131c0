"""A directed graph of ids."""

from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter


class Graph:
    """Raises graphlib.CycleError if there is a cycle."""

    def __init__(self, upstream: Mapping[str, Iterable[str]]) -> None:
        self.upstream = {node: tuple(dict.fromkeys(parents)) for node, parents in upstream.items()}
        self.order = tuple(TopologicalSorter(self.upstream).static_order())
        self.downstream: dict[str, list[str]] = {node: [] for node in self.upstream}
        for node, parents in self.upstream.items():
            for parent in parents:
                self.downstream[parent].append(node)

    def ancestors(self, nodes: Iterable[str]) -> set[str]:
        return _reachable(self.upstream, nodes)

    def descendants(self, nodes: Iterable[str]) -> set[str]:
        return _reachable(self.downstream, nodes)


def _reachable(edges: Mapping[str, Iterable[str]], start: Iterable[str]) -> set[str]:
    found: set[str] = set()
    frontier = list(start)
    while frontier:
        for node in edges[frontier.pop()]:
            if node not in found:
                found.add(node)
                frontier.append(node)
    return found

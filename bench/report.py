"""Figures, their targets, and the table that shows them."""

from collections.abc import Iterable
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    kubedag: str
    peer: str
    ratio: str
    target: str
    met: bool | None


def faster(work: str, seconds: float, peer: str, peer_seconds: float | None, *, at_least: float) -> Row:
    target = f"at least {at_least:g} times as fast"
    if peer_seconds is None:
        return Row(work, f"{seconds:.2f} s", f"{peer}: not measured", "", target, None)
    ratio = peer_seconds / seconds
    figures = f"{seconds:.2f} s", f"{peer}: {peer_seconds:.2f} s", f"{ratio:.1f} times as fast"
    return Row(work, *figures, target, ratio >= at_least)


def within(work: str, seconds: float, peer: str, peer_seconds: float, *, at_most: float | None) -> Row:
    ratio = seconds / peer_seconds
    figures = f"{seconds:.2f} s", f"{peer}: {peer_seconds:.2f} s", f"{ratio:.2f} times as long"
    if at_most is None:
        return Row(work, *figures, "", None)
    return Row(work, *figures, f"at most {at_most:g} times as long", ratio <= at_most)


def alone(work: str, figure: str, target: str, *, met: bool) -> Row:
    return Row(work, figure, "", "", target, met)


def table(rows: Iterable[Row]) -> str:
    verdicts = {True: "yes", False: "**no**", None: ""}
    lines = [("Work", "kubedag", "Peer", "Ratio", "Target", "Met"), ("---",) * 6]
    lines += [(*row[:-1], verdicts[row.met]) for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)

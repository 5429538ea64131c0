"""Figures, their targets, and the table that shows them."""

from typing import NamedTuple

HEADING = "| Work | kubedag | Peer | Ratio | Target | Met |\n" + "| --- " * 6 + "|"


class Row(NamedTuple):
    work: str
    kubedag: str
    peer: str
    ratio: str
    target: str
    met: bool | None


def faster(work: str, seconds: float, peer: str, peer_seconds: float | None, *, at_least: float | None) -> Row:
    target = f"at least {at_least:g} times as fast" if at_least else ""
    if peer_seconds is None:
        return Row(work, f"{seconds:.2f} s", f"{peer}: not measured", "", target, None)
    ratio = peer_seconds / seconds
    figures = f"{seconds:.2f} s", f"{peer}: {peer_seconds:.2f} s", f"{ratio:.1f} times as fast"
    return Row(work, *figures, target, ratio >= at_least if at_least else None)


def within(work: str, seconds: float, peer: str, peer_seconds: float, *, at_most: float | None) -> Row:
    ratio = seconds / peer_seconds
    figures = f"{seconds:.2f} s", f"{peer}: {peer_seconds:.2f} s", f"{ratio:.2f} times as long"
    if at_most is None:
        return Row(work, *figures, "", None)
    return Row(work, *figures, f"at most {at_most:g} times as long", ratio <= at_most)


def share(work: str, figures: tuple[float, float | None], unit: str, peer: str, *, at_most: float) -> Row:
    (own, theirs), target = figures, f"at most {at_most:.0%} of it"
    if theirs is None:
        return Row(work, f"{own:.1f} {unit}", f"{peer}: not measured", "", target, None)
    ratio = own / theirs
    return Row(
        work, f"{own:.1f} {unit}", f"{peer}: {theirs:.1f} {unit}", f"{ratio:.0%} of it", target, ratio <= at_most
    )


def alone(work: str, figure: str, target: str = "", *, met: bool | None = None) -> Row:
    return Row(work, figure, "", "", target, met)


def line(row: Row) -> str:
    verdict = {True: "yes", False: "**no**", None: ""}[row.met]
    return f"| {' | '.join((*row[:-1], verdict))} |"

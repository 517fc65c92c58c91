"""Boxes and arrows, made ready for the template `workflows/_drawing.html`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from apps.workflows.drawing import layout
from apps.workflows.drawing.layout import Point

Tone = Literal["plain", "good", "wait", "bad"]
LETTER_WIDTH = 6.4
"""Of a label's small type. The server cannot measure text, so this is on the wide side."""


class Note(NamedTuple):
    """A word or two on a box, which takes its colour."""

    words: str
    tone: Tone = "plain"

    @property
    def width(self) -> int:
        return round(len(self.words) * LETTER_WIDTH) + 12


class Box(NamedTuple):
    id: str
    title: str
    detail: str = ""
    note: Note | None = None
    href: str = ""
    is_selected: bool = False
    is_faint: bool = False


class Arrow(NamedTuple):
    source: str
    target: str
    label: str = ""
    tone: Tone = "plain"
    is_dashed: bool = False
    is_taken: bool = False


class Drawn(NamedTuple):
    arrow: Arrow
    path: str
    label_at: Point


class Picture(NamedTuple):
    width: int
    height: int
    boxes: list[tuple[Box, Point, list[str]]]
    """Each with its corner, and where it leads in words."""
    arrows: list[Drawn]


def picture(boxes: Sequence[Box], arrows: Sequence[Arrow]) -> Picture:
    """The first box is at the top. Arrows to or from boxes that are not there are left out."""
    by_id = {box.id: box for box in boxes}
    arrows = [arrow for arrow in arrows if arrow.source in by_id and arrow.target in by_id]
    laid = layout.lay_out(list(by_id), [(arrow.source, arrow.target) for arrow in arrows])
    onward: dict[str, list[str]] = {name: [] for name in by_id}
    for arrow in arrows:
        onward[arrow.source].append(f"{arrow.label} to {by_id[arrow.target].title}".strip())
    drawn = [Drawn(arrow, _path(route), route[0]) for arrow, route in zip(arrows, laid.routes, strict=True)]
    drawn.sort(key=lambda one: one.arrow.is_taken)  # on top, where lanes are shared
    return Picture(laid.width, laid.height, [(by_id[id_], at, onward[id_]) for id_, at in laid.corners.items()], drawn)


def _path(route: list[Point]) -> str:
    parts = [f"M{route[0].x} {route[0].y}"]
    for start, end in pairwise(route):
        # Level ends make a U-turn: downward after a box, upward before one.
        turn = (start.y + end.y) // 2 if start.y != end.y else start.y + (18 if start == route[1] else -18)
        parts.append(f"V{end.y}" if start.x == end.x else f"C{start.x} {turn} {end.x} {turn} {end.x} {end.y}")
    return "".join(parts)

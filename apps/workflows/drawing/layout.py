"""Lays a directed graph out in rows, from the top down.

A link that passes a row has a lane of its own in it, so it turns only between rows and never crosses a box. Links to
one target share their lanes.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

WIDTH, HEIGHT = 208, 56
GAP = 60
"""Between rows. A link leaves its box straight down for `STUB` of it, which is where its label goes."""
STUB = 24
MARGIN = 28
LANE_WIDTH, SPACING = 4, 20
ORDERING_SWEEPS = 3

Link = tuple[str, str]


class Point(NamedTuple):
    x: int
    y: int


class Layout(NamedTuple):
    width: int
    height: int
    corners: dict[str, Point]
    """The top left of each box, in reading order."""
    routes: list[list[Point]]
    """For each link. Neighbouring points are one above the other, or both within a gap between rows."""


@dataclass(eq=False, slots=True)
class _Cell:
    row: int
    is_box: bool
    x: float = 0
    above: "list[_Cell]" = field(default_factory=list)
    below: "list[_Cell]" = field(default_factory=list)

    @property
    def width(self) -> int:
        return WIDTH if self.is_box else LANE_WIDTH

    @property
    def top(self) -> int:
        return MARGIN + self.row * (HEIGHT + GAP)


def lay_out(names: Sequence[str], links: Sequence[Link]) -> Layout:
    """The first name is at the top, and earlier links lie further left where that costs no crossing."""
    found, row_of = _rows(names, links)
    boxes = {name: _Cell(row_of[name], is_box=True) for name in found}
    lanes: dict[tuple[str, bool, int], _Cell] = {}
    passed = [_thread(boxes[source], boxes[target], target, lanes) for source, target in links]
    rows: list[list[_Cell]] = [[] for _ in range(max(row_of.values(), default=0) + 1)]
    for cell in [*boxes.values(), *lanes.values()]:
        rows[cell.row].append(cell)
    _order(rows)
    for (source, target), its_lanes in zip(links, passed, strict=True):
        if row_of[target] <= row_of[source]:
            _send_round(its_lanes, boxes[source], rows[row_of[source]])
    width = _place(rows)

    leaving: dict[str, dict[int, float]] = defaultdict(dict)
    for index, (source, target) in enumerate(links):
        leaving[source][index] = [*passed[index], boxes[target]][0].x - boxes[source].x
    ports = {index: port for headings in leaving.values() for index, port in _ports(headings).items()}
    routes = [
        _route(boxes[source], ports[index], passed[index], boxes[target])
        for index, (source, target) in enumerate(links)
    ]
    in_reading_order = sorted(boxes.items(), key=lambda item: (item[1].row, item[1].x))
    corners = {name: Point(round(box.x - WIDTH / 2), box.top) for name, box in in_reading_order}
    lowest = max([corner.y + HEIGHT for corner in corners.values()] + [route[1].y for route in routes], default=0)
    return Layout(width, lowest + MARGIN, corners, routes)


def _rows(names: Sequence[str], links: Sequence[Link]) -> tuple[list[str], dict[str, int]]:
    """The names as a depth-first walk meets them, each in a row below all that lead to it other than by a cycle."""
    targets: dict[str, list[str]] = {name: [] for name in names}
    for source, target in links:
        targets[source].append(target)
    met: dict[str, None] = {}
    left: dict[str, int] = {}
    for root in names:
        path = [] if root in met else [(root, iter(targets[root]))]
        while path:
            name, remaining = path[-1]
            met[name] = None
            if (onward := next((one for one in remaining if one not in met), None)) is None:
                left[path.pop()[0]] = len(left)
            else:
                path.append((onward, iter(targets[onward])))
    row_of = dict.fromkeys(names, 0)
    for name in reversed(left):
        for target in targets[name]:
            if left[target] < left[name]:
                row_of[target] = max(row_of[target], row_of[name] + 1)
    return list(met), row_of


def _thread(source: _Cell, target: _Cell, name: str, lanes: dict[tuple[str, bool, int], _Cell]) -> list[_Cell]:
    """The lanes that a link takes, in its own direction. One that goes back up also passes beside both its ends."""
    goes_back = target.row <= source.row
    passed = []
    for row in range(source.row, target.row - 1, -1) if goes_back else range(source.row + 1, target.row):
        if (name, goes_back, row) not in lanes:
            lanes[name, goes_back, row] = _Cell(row, is_box=False)
        passed.append(lanes[name, goes_back, row])
    for upper, lower in pairwise(reversed(passed) if goes_back else [source, *passed, target]):
        if upper not in lower.above:
            lower.above.append(upper)
            upper.below.append(lower)
    return passed


def _order(rows: list[list[_Cell]]) -> None:
    """Fewer links cross once each cell is sorted by where its neighbours are."""
    for row in rows:
        for place, cell in enumerate(row):
            cell.x = (place + 0.5) / len(row)
    for sweep in range(ORDERING_SWEEPS):
        is_upward = sweep % 2
        for row in reversed(rows) if is_upward else rows:
            row.sort(key=lambda cell: _middle(cell.below if is_upward else cell.above, cell.x))
            for place, cell in enumerate(row):
                cell.x = (place + 0.5) / len(row)


def _send_round(lanes: list[_Cell], source: _Cell, row: list[_Cell]) -> None:
    """A way back goes round the outside, on the side where it passes fewer boxes."""
    beside = [cell for cell in row if cell.is_box]
    is_left = beside.index(source) < (len(beside) - 1) / 2
    for lane in lanes:
        lane.x = -1 if is_left else 2


def _place(rows: list[list[_Cell]]) -> int:
    """Puts each cell under what leads to it, and returns the width of the whole."""
    for row in rows:
        row.sort(key=lambda cell: cell.x)
        _spread(row, [_wish(cell) for cell in row])
    _spread(rows[0], [_middle(cell.below, cell.x) if len(rows[0]) > 1 else cell.x for cell in rows[0]])
    cells = [cell for row in rows for cell in row]
    shift = MARGIN - min((cell.x - cell.width / 2 for cell in cells), default=0)
    for cell in cells:
        cell.x = round(cell.x + shift)
    return round(max((cell.x + cell.width / 2 for cell in cells), default=0)) + MARGIN


def _wish(cell: _Cell) -> float | None:
    """A box follows boxes and a lane follows lanes where it can, which keeps both straight."""
    leaders = [one for one in cell.above if one.is_box == cell.is_box] or cell.above
    return _middle(leaders, 0) if leaders else None


def _middle(cells: list[_Cell], otherwise: float) -> float:
    return sum(cell.x for cell in cells) / len(cells) if cells else otherwise


def _spread(row: list[_Cell], wishes: Iterable[float | None]) -> None:
    """As near to their wishes as they can be without touching: cells that would collide move as one block."""
    offsets = [0.0]
    for before, after in pairwise(row):
        offsets.append(offsets[-1] + (before.width + after.width) / 2 + SPACING)
    blocks: list[tuple[float, float, int]] = []
    for cell, offset, wish in zip(row, offsets, wishes, strict=False):
        weight = 1e-6 if wish is None else 1e3 if cell.is_box else 1
        start, size = (wish or 0) - offset, 1
        while blocks and (blocks[-1][0] > start or min(weight, blocks[-1][1]) < 1):
            other_start, other_weight, other_size = blocks.pop()
            start = fmean([start, other_start], [weight, other_weight])
            weight, size = weight + other_weight, size + other_size
        blocks.append((start, weight, size))
    starts = (start for start, _, size in blocks for _ in range(size))
    for cell, offset, start in zip(row, offsets, starts, strict=False):
        cell.x = start + offset


def _ports(headings: dict[int, float]) -> dict[int, float]:
    """Where each link leaves a box, from its middle. One that goes straight down keeps the middle if there is room."""
    ordered = sorted(headings, key=headings.__getitem__)
    middle = (len(ordered) - 1) / 2
    if len(ordered) == 2:
        middle = next((place for place, index in enumerate(ordered) if headings[index] == 0), middle)
    return {index: (place - middle) * WIDTH / max(len(ordered), 3) for place, index in enumerate(ordered)}


def _route(source: _Cell, port: float, passed: list[_Cell], target: _Cell) -> list[Point]:
    bottom = source.top + HEIGHT
    points = [(source.x + port, bottom), (source.x + port, bottom + STUB)]
    for lane in passed:
        top = lane.top - STUB // 2
        ends = [(lane.x, top), (lane.x, lane.top + HEIGHT + STUB)]
        for end in ends if target.row > source.row else reversed(ends):
            if len(points) > 2 and points[-1][0] == points[-2][0] == end[0]:
                points.pop()
            points.append(end)
    points += [(target.x, target.top - STUB // 2), (target.x, target.top)]
    return [Point(round(x), y) for x, y in points]

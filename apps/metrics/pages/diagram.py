"""Lays a model's joins out from left to right, each table before those that it looks up."""

from collections import defaultdict
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from apps.metrics.semantic import Prepared

MOST_TABLES = 20
WIDTH, HEIGHT, ACROSS, DOWN = 136, 32, 186, 56
LONGEST_NAME = 18


@dataclass(frozen=True)
class Diagram:
    width: int
    height: int
    boxes: list[tuple[str, int, int]]
    paths: list[str]


def of(model: Prepared) -> Diagram | None:
    """None if a drawing would not help: there are no joins, too many tables, or a circle."""
    looked_up_by: dict[str, set[str]] = defaultdict(set)
    for edge in (edge for table in model.tables.values() for edge in table.edges):
        is_way_back = edge.target.name in looked_up_by.get(edge.source.name, ())  # of a one-to-one join
        if not (edge.to_many or edge.source is edge.target or is_way_back):
            looked_up_by[edge.target.name].add(edge.source.name)
    try:
        order = list(TopologicalSorter({name: sorted(near) for name, near in looked_up_by.items()}).static_order())
    except CycleError:
        return None
    if not 0 < len(order) <= MOST_TABLES:
        return None
    cells: dict[str, tuple[int, int]] = {}
    taken: set[tuple[int, int]] = set()
    for name in order:
        sources = [cells[source] for source in looked_up_by[name]]
        column, row = max((x + 1 for x, _ in sources), default=0), min((y for _, y in sources), default=0)
        while (column, row) in taken:
            row += 1
        cells[name] = (column, row)
        taken.add((column, row))
    corners = {name: (x * ACROSS + 1, y * DOWN + 1) for name, (x, y) in cells.items()}
    return Diagram(
        max(x for x, _ in corners.values()) + WIDTH + 1,
        max(y for _, y in corners.values()) + HEIGHT + DOWN // 2,
        [(name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…", *at) for name, at in corners.items()],
        [_path(corners[source], corners[name]) for name in order for source in sorted(looked_up_by[name])],
    )


def _path(start: tuple[int, int], end: tuple[int, int]) -> str:
    """One that skips a column runs between the rows, so that it crosses no table."""
    (x, y), (to_x, to_y) = (start[0] + WIDTH, start[1] + HEIGHT // 2), (end[0], end[1] + HEIGHT // 2)
    gap = ACROSS - WIDTH

    def bend(x: int, y: int, to_y: int) -> str:
        return f"C{x + gap // 2},{y} {x + gap // 2 - 8},{to_y} {x + gap - 8},{to_y} h8"

    if to_x - x == gap:
        return f"M{x},{y} {bend(x, y, to_y)}"
    lane = y + DOWN // 2
    return f"M{x},{y} {bend(x, y, lane)} H{to_x - gap} {bend(to_x - gap, lane, to_y)}"

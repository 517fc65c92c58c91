"""Shortest paths, searched from both ends at once.

Which end moves next depends on all rows, readable or not. That changes only the time taken: every shortest path is
found wherever the two searches meet, and they are listed in the order of their entities' numbers.
"""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

import numpy as np

from apps.graph.retrieval import walking
from apps.graph.retrieval.atlas import Numbers, Rows, among
from apps.graph.retrieval.sight import Sight
from apps.graph.retrieval.walking import Edge


class Step(NamedTuple):
    """Relations, each with the end that is nearer to where the search began, and the other."""

    rows: Rows
    near: Numbers
    far: Numbers

    def where(self, kept: Rows) -> "Step":
        return Step(self.rows.compress(kept), self.near[kept], self.far[kept])


class Route(NamedTuple):
    nodes: list[int]
    edges: list[Edge]


class _Side:
    def __init__(self, sight: Sight, number: int) -> None:
        self.sight, self.steps = sight, list[Step]()
        self.behind, self.frontier = np.zeros(0, np.int64), np.array([number])
        self.cost = sight.atlas.links.count(self.frontier)

    def look(self, on: date | None) -> Numbers:
        rows, near = self.sight.read(self.sight.atlas.links, self.frontier, on)
        self.steps.append(Step(rows, near, rows["subject"] ^ rows["object"] ^ near))
        return self.steps[-1].far

    def advance(self) -> None:
        """Relations run both ways, so a step can only lead back into the last two layers."""
        reached = _distinct(self.steps[-1].far)
        fresh = reached[~among(reached, self.frontier) & ~among(reached, self.behind)]
        self.behind, self.frontier, self.cost = self.frontier, fresh, self.sight.atlas.links.count(fresh)

    def back_from(self, met: Numbers) -> Iterator[Step]:
        """Its steps that lead to the meeting, the last first."""
        for step in reversed(self.steps):
            yield (kept := step.where(among(step.far, met)))
            met = _distinct(kept.near)


def shortest(sight: Sight, start: int, end: int, depth: int, on: date | None) -> Iterator[Route]:
    if start == end:
        return iter([Route([start], [])])
    forward, backward = _Side(sight, start), _Side(sight, end)
    for _ in range(depth):
        side, other = (forward, backward) if forward.cost <= backward.cost else (backward, forward)
        reached = side.look(on)
        if len(met := _distinct(reached[among(reached, other.frontier)])):
            onward = [Step(rows, far, near) for rows, near, far in backward.back_from(met)]
            return _routes(sight, [*reversed(list(forward.back_from(met))), *onward], Route([start], []))
        side.advance()
        if not len(side.frontier):
            break
    return iter([])


def _routes(sight: Sight, steps: list[Step], begun: Route) -> Iterator[Route]:
    if not steps:
        yield begun
        return
    onward = steps[0].where(steps[0].near == begun.nodes[-1])
    for number in _distinct(onward.far).tolist():
        edges = walking.edges_of(sight, onward.rows.compress(onward.far == number))
        yield from _routes(sight, steps[1:], Route([*begun.nodes, number], [*begun.edges, *edges]))


def _distinct(numbers: Numbers) -> Numbers:
    """In order. `np.unique` hashes, and takes several times as long."""
    ordered = np.sort(numbers)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])

"""Which facts contradict each other. Those that one statement gives together, as in `Owners: Ada, Bo`, do not."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from datetime import date
from itertools import product
from uuid import UUID

from apps.core import sql
from apps.graph.retrieval import walking
from apps.graph.retrieval.atlas import IDENTIFIER, NO_OBJECT
from apps.graph.retrieval.sight import Sight
from apps.graph.retrieval.walking import Edge, Key

Window = tuple[int, int]
Statement = tuple[Window, Hashable]
"""When it holds, and its passage."""

_PASSAGES = 'SELECT id, version_id, start, "end" FROM graph_assertion WHERE id = ANY(%b) AND "end" > 0'


def rivals(sight: Sight, edges: Iterable[Edge], on: date | None) -> list[list[Edge]]:
    """Each list holds facts of one subject and one single-valued predicate, with windows that overlap."""
    asked = {(edge.key.subject, edge.surest.role) for edge in edges if edge.surest.role > IDENTIFIER}
    if not asked:
        return []
    rows, _ = sight.read(sight.atlas.singles, {subject for subject, _ in asked}, on)
    groups: dict[tuple[int, int], list[Edge]] = {about: [] for about in sorted(asked)}
    for edge in walking.edges_of(sight, rows):
        groups.get((edge.key.subject, edge.surest.role), []).append(edge)
    overlapping = [_overlapping(group) for group in groups.values() if len(group) > 1]
    statements = _statements(overlapping)
    return [clashing for group in overlapping if (clashing := _not_stated_together(group, statements))]


def _overlapping(edges: list[Edge]) -> list[Edge]:
    windows = sorted({(said.since, said.until, edge.key) for edge in edges for said in edge.said})
    found: set[Key] = set()
    reach, holder = 0, edges[0].key
    for since, until, key in windows:
        if since < reach and key != holder:
            found |= {key, holder}
        if until > reach:
            reach, holder = until, key
    return [edge for edge in edges if edge.key in found]


def _statements(groups: list[list[Edge]]) -> dict[Key, set[Statement]]:
    """Of the relations that share a source with a rival. Two values, such as statuses, clash however they are given."""
    wanted: dict[UUID, tuple[Key, Window]] = {}
    for group in groups:
        said = [(edge.key, one) for edge in group if edge.key.object != NO_OBJECT for one in edge.said]
        facts_in = Counter(source for _, source in {(key, one.source) for key, one in said})
        wanted |= {UUID(bytes=one.id): (key, (one.since, one.until)) for key, one in said if facts_in[one.source] > 1}
    found: dict[Key, set[Statement]] = defaultdict(set)
    for pk, *passage in sql.query(_PASSAGES, [list(wanted)], binary=True) if wanted else ():
        key, window = wanted[pk]
        found[key].add((window, tuple(passage)))
    return found


def _not_stated_together(edges: list[Edge], statements: dict[Key, set[Statement]]) -> list[Edge]:
    if max(Counter(one for edge in edges for one in statements[edge.key]).values(), default=0) < 2:
        return edges
    windows = {edge.key: {(said.since, said.until) for said in edge.said} for edge in edges}

    def clash(one: Key, other: Key) -> bool:
        shared = [window for window, _ in statements[one] & statements[other]]
        both = (
            (max(ours[0], theirs[0]), min(ours[1], theirs[1])) for ours, theirs in product(windows[one], windows[other])
        )
        return any(
            since < until and not any(first <= since and until <= beyond for first, beyond in shared)
            for since, until in both
        )

    return [edge for edge in edges if any(clash(edge.key, other) for other in windows if other != edge.key)]

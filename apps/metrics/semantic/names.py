"""What a name means from a given table: `country`, `customers.country`, `customer__country`, `metric_time__month`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache, lru_cache

from apps.core.actor import Sensitivity
from apps.core.errors import Invalid
from apps.metrics.semantic import joins
from apps.metrics.semantic.members import Field, Route, Table
from apps.metrics.semantic.periods import FINENESS

METRIC_TIME = "metric_time"
MOST_STEPS = 12
MOST_SUGGESTIONS = 20

_SEPARATOR = re.compile(r"\.|__")


class Names:
    def __init__(self, tables: Iterable[Table], aliases: dict[str, str], suggest: "Suggestions") -> None:
        self._aliases, self._suggest = aliases, suggest
        self._dimensions: set[str] = set()
        self._tables: dict[str, list[Table]] = defaultdict(list)
        self._roles: dict[str, list[Table]] = defaultdict(list)
        for table in tables:
            self._tables[table.name.lower()].append(table)
            for edge in table.edges:
                self._roles[edge.name].append(table)
            for name, dimension in table.dimensions.items():
                self._dimensions.add(name)
                if dimension.entity in {"primary", "unique"}:
                    self._tables[name].append(table)
        self.routes_from = cache(joins.routes_from)
        self.find = lru_cache(maxsize=8_192)(self._find)

    def field(self, start: Table, name: str) -> Field:
        """For the model's own references, which may be to anything."""
        found = self.find(start, name, Sensitivity.RESTRICTED)
        if found is None:
            known = (field.name for field in self.reachable(start))
            raise Invalid(f"No dimension {name!r} can be reached from {start.name}.{self._suggest(name, known)}")
        return found

    def reachable(self, start: Table) -> Iterator[Field]:
        for table, routes in self.routes_from(start, True).items():
            loops = [(*routes[0], edge) for edge in table.edges if edge.target is table and not edge.to_many]
            for route in [*routes, *loops]:
                yield from (Field(route, dimension) for dimension in table.dimensions.values())

    def route(self, start: Table, name: str) -> Route:
        """To the table or role of that name."""
        routes = self._follow(start, [name.lower()], True, True)
        if len(routes) != 1:
            choices = " or ".join(".".join(edge.name for edge in route) for route in routes)
            raise Invalid(f"{name!r} could be {choices}." if routes else f"{start.name} has no join to {name!r}.")
        return routes[0]

    def _find(self, start: Table, name: str, clearance: Sensitivity) -> Field | None:
        """None if it means nothing within the clearance. Raises if it could mean several things."""
        steps, grain = self._steps(name.strip().lower()), None
        if len(steps) > MOST_STEPS:
            return None
        if len(steps) > 1 and steps[-1] in FINENESS and not self._candidates(start, steps, True):
            grain = steps.pop()
        for to_many in (False, True):  # most names are near, and a large model has many routes to the far ones
            if found := [field for field in self._candidates(start, steps, to_many) if field.sensitivity <= clearance]:
                break
        if not found:
            return None
        least = min(joins.remoteness(field.route) for field in found)
        found = [field for field in found if joins.remoteness(field.route) == least]
        found = [field for field in found if not field.route] or _nearest_entities(found)
        if len(found) > 1:
            choices = sorted({field.name + (f"__{grain}" if grain else "") for field in found})
            raise Invalid(f"{name!r} is ambiguous from {start.name}. Choose {' or '.join(choices)}.", choices=choices)
        dimension = found[0].dimension
        if grain and dimension and dimension.type != "time":
            return None
        return Field(found[0].route, dimension, grain)

    def _steps(self, name: str) -> list[str]:
        """Names that have a double underscore of their own stay whole."""
        head, _, tail = name.rpartition("__" if "__" in name else ".")
        if name in self._aliases:
            name = self._aliases[name]
        elif head in self._aliases and tail in FINENESS:
            name = f"{self._aliases[head]}__{tail}"
        pieces, steps = _SEPARATOR.split(name)[: 4 * MOST_STEPS], []
        while pieces:
            size = next((size for size in range(len(pieces), 1, -1) if self._is_known("__".join(pieces[:size]))), 1)
            steps.append("__".join(pieces[:size]))
            del pieces[:size]
        return steps

    def _is_known(self, name: str) -> bool:
        return name in self._dimensions or name in self._tables or name in self._roles

    def _candidates(self, start: Table, steps: list[str], to_many: bool) -> list[Field]:
        *path, name = steps
        if name == METRIC_TIME and not path:
            return [Field((), None)]
        if name not in self._dimensions or not all(map(self._is_known, path)):
            return []
        if not path:
            having = (item for item in self.routes_from(start, to_many).items() if name in item[0].dimensions)
            return [Field(route, table.dimensions[name]) for table, routes in having for route in routes]
        for directly in (True, False):
            ends = [
                (route, route[-1].target if route else start) for route in self._follow(start, path, directly, to_many)
            ]
            if found := [Field(route, end.dimensions[name]) for route, end in ends if name in end.dimensions]:
                return found
        return []

    def _follow(self, start: Table, path: list[str], directly: bool, to_many: bool) -> list[Route]:
        """A path that starts with the table's own name or with one of its joins says exactly where to go."""
        first, everywhere = path[0], self.routes_from(start, to_many)
        routes: list[Route] = [()] if start in self._tables.get(first, ()) else []
        routes += [(edge,) for edge in start.edges if edge.name == first]
        if not (routes and directly):
            routes = [route for table in self._tables.get(first, ()) for route in everywhere.get(table, ())] or [
                (*route, edge)
                for table in dict.fromkeys(self._roles.get(first, ()))
                for route in everywhere.get(table, ())
                for edge in table.edges
                if edge.name == first
            ]
        for step in path[1:]:
            routes = [longer for route in routes for longer in self._extend(start, route, step)]
        return list(dict.fromkeys(routes))

    def _extend(self, start: Table, route: Route, step: str) -> list[Route]:
        table = route[-1].target if route else start
        edges = [edge for edge in table.edges if edge.name == step]
        edges = edges or [edge for edge in table.edges if edge.target.name.lower() == step]
        return [(*route, edge) for edge in edges]


def _nearest_entities(found: list[Field]) -> list[Field]:
    """A foreign key says the same as the key that it leads to, with one join fewer."""
    if not all(field.dimension and field.dimension.entity for field in found):
        return found
    routes = {field.route for field in found}
    return [field for field in found if field.route[:-1] not in routes]


class Suggestions:
    """Only for a model's first few faults, since each one is compared with every name."""

    def __init__(self) -> None:
        self._left = MOST_SUGGESTIONS

    def __call__(self, name: str, known: Iterable[str]) -> str:
        self._left -= 1
        return suggestion(name, known) if self._left >= 0 else ""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to add to a refusal. Names are compared whole, and by their last part."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for candidate in known:
        for spelling in {candidate.lower(), candidate.lower().rpartition(".")[2]}:
            spellings[spelling].append(candidate)
    typed = _SEPARATOR.split(name[:200].lower())
    words = [".".join(typed), *(word for word in reversed(typed[-2:]) if word not in FINENESS)][:2]
    close = [
        found
        for word in words
        for match in get_close_matches(word, spellings)
        for found in sorted(spellings[match], key=len)
    ]
    return f" Did you mean {' or '.join(list(dict.fromkeys(close))[:3])}?" if close else ""

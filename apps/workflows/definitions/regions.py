"""The shape of a definition: which nodes belong to which branch or body, and which steps each node can see."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from apps.workflows.definitions.problems import Problem
from apps.workflows.format.definition import Definition
from apps.workflows.format.nodes import ForEach, Join, Node, Parallel, Trigger

DEEPEST = 10


@dataclass(frozen=True, eq=False)
class Region:
    """The main line, a branch of a parallel node, or the body of a loop."""

    first: str
    opener: Node | None = None
    around: "Region | None" = None
    depth: int = 0

    def __str__(self) -> str:
        if self.opener is None:
            return "the main line"
        return f"the branch {self.first} of {self.opener.id}" if self.join else f"the body of {self.opener.id}"

    @property
    def join(self) -> str | None:
        return self.opener.join if isinstance(self.opener, Parallel) else None

    @property
    def is_in_loop(self) -> bool:
        return isinstance(self.opener, ForEach) or bool(self.around and self.around.is_in_loop)


class Shape:
    """Edges to nodes that do not exist are passed over."""

    def __init__(self, definition: Definition) -> None:
        self.definition, self.nodes = definition, definition.by_id
        self.region_of: dict[str, Region] = {}
        """Of the reachable nodes, outer regions first."""
        self.problems: list[Problem] = []
        self._onward: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._joined: set[str] = set()
        self._bit = {name: 1 << 2 * place for place, name in enumerate(self.nodes)}
        # A region is walked whole before those within it, so that the edge which escapes is the one that is blamed.
        self._openings: deque[tuple[Node, str, Region]] = deque()
        self._walk(Region(definition.first.id))
        while self._openings:
            opener, field, region = self._openings.popleft()
            if self._follow(opener, field, region.first, region):
                self._walk(region)

    def may_have_run(self, step: str, before: str) -> bool:
        return bool(self._seen[before] & self._bit[step])

    def may_have_failed(self, step: str, before: str) -> bool:
        return bool(self._seen[before] & self._bit[step] << 1)

    def _walk(self, region: Region) -> None:
        self.region_of[region.first] = region
        waiting = deque([region.first])
        while waiting:
            node = self.nodes[waiting.popleft()]
            for field, target in node.edges:
                if target not in self.nodes:
                    continue
                if field in ("branches", "body"):
                    self._openings.append((node, field, Region(target, node, region, region.depth + 1)))
                elif (field == "join" or target != region.join) and self._follow(node, field, target, region):
                    self.region_of[target] = region
                    waiting.append(target)

    def _follow(self, node: Node, field: str, target: str, region: Region) -> bool:
        """Whether the edge is sound and leads to a node that has not been met yet."""
        if fault := self._fault(field, self.nodes[target], region):
            self.problems.append(Problem(node.id, field, fault))
            return False
        if field == "join":
            self._joined.add(target)
        self._onward[node.id].append((field, target))
        return target not in self.region_of

    def _fault(self, field: str, target: Node, region: Region) -> str | None:
        home = self.region_of.get(target.id, region)
        if isinstance(target, Trigger):
            return "Nothing may lead back to the trigger. Lead to the node after it."
        if field == "join":
            if not isinstance(target, Join):
                return f"{target.id} is not a node of the type join."
            return f"{target.id} is the join of another parallel node." if target.id in self._joined else None
        if isinstance(target, Join):
            return f"{target.id} is a join, which only the last node of one of its own branches may lead to."
        if region.depth > DEEPEST:
            return f"Branches and loops are nested deeper than the limit of {DEEPEST}."
        if home is not region:
            cure = f"Lead to {region.join}, or to nothing" if region.join else "End a body by leading to nothing"
            cure = "Give it nodes of its own" if field in ("branches", "body") else cure
            return f"{target.id} belongs to {home}, so it cannot be part of {region}. {cure}."
        return None

    @cached_property
    def _seen(self) -> dict[str, int]:
        """By node, a bit for each output and each error that it may see, on some path."""
        seen, joined = dict.fromkeys(self.region_of, 0), self._branch_steps()
        waiting = dict.fromkeys(self.region_of)
        while waiting:
            name = next(iter(waiting))
            del waiting[name]
            for target, more in self._gifts(name, joined[name]):
                if (wider := seen[target] | seen[name] | more) != seen[target]:
                    seen[target], waiting[target] = wider, None
        return seen

    def _gifts(self, name: str, of_branches: int) -> Iterator[tuple[str, int]]:
        own = self._bit[name]
        by_field = {"branches": 0, "body": 0, "on_error": own << 1, "join": own | of_branches}
        return ((target, by_field.get(field, own)) for field, target in self._onward[name])

    def _branch_steps(self) -> dict[str, int]:
        found: dict[str, int] = defaultdict(int)
        for name, region in reversed(self.region_of.items()):
            if isinstance(region.opener, Parallel):
                found[region.opener.id] |= self._bit[name] | found[name]
        return found

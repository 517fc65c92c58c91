"""Tells a join that links its two sides from a cross join, however it is spelt."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlglot import exp

from apps.core.errors import Invalid
from apps.metrics.validation import allowed, functions
from apps.metrics.validation.rules import Rules
from apps.metrics.validation.scopes import Made, Origin, Relation, Scope

EQUALS = (exp.EQ, exp.NullSafeEQ)
RANGES = (exp.LT, exp.LTE, exp.GT, exp.GTE)

Side = tuple[Relation | None, Origin]


class Join(NamedTuple):
    """Of `added` to the `earlier` relations of the scope."""

    scope: Scope
    added: Relation
    earlier: list[Relation]
    name: str
    rules: Rules
    is_own: bool

    def refusal(self, condition: exp.Expr | None, using: Iterable[exp.Expr] = ()) -> Invalid | None:
        pairs = [self._using(name, self.earlier) for name in using]
        if self.added.is_one_row or all(relation.is_one_row for relation in self.earlier):
            return None

        def holds(*, must_be_approved: bool) -> bool:
            if condition is not None:
                return self._links(condition, must_be_approved)
            return any(self._is_link([*pair], must_be_approved) for pair in pairs)

        if holds(must_be_approved=self.rules.joins is not None):
            return None
        if holds(must_be_approved=False):
            return Invalid(f"The join to {self.name} is not on approved columns.")
        return Invalid(
            f"The join to {self.name} is a cross join. Write JOIN with an ON that matches a column of each side."
        )

    def _using(self, name: exp.Expr, earlier: list[Relation]) -> tuple[Side, Side]:
        name = name.this if isinstance(name, exp.Column) else name
        allowed.check_name(name)
        key = self.rules.key(name)
        having = [relation for relation in earlier if key in relation.columns]
        if not having or key not in self.added.columns:
            raise Invalid(f"There is no approved column {name.name} on both sides of the join to {self.name}.")
        self.scope.merged.add(key)
        for relation in (*having, self.added):
            relation.used.add(key)
        return (having[0], having[0].columns[key]), (self.added, self.added.columns[key])

    def _links(self, condition: exp.Expr, must_be_approved: bool) -> bool:
        condition = condition.unnest()
        if isinstance(condition, exp.Or):
            return all(self._links(branch, must_be_approved) for branch in condition.flatten())
        if isinstance(condition, exp.And) and any(self._links(part, must_be_approved) for part in condition.flatten()):
            return True
        return any(
            self._is_link(self._sides(left) + self._sides(right), must_be_approved)
            for left, right in self._compared(condition)
        )

    def _compared(self, condition: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr]]:
        # A range pairs each row with about half of the others, which only the planner's running totals need.
        if isinstance(condition, EQUALS) or (isinstance(condition, RANGES) and not self.is_own):
            yield condition.this, condition.expression
        elif isinstance(condition, exp.Between) and not self.is_own:
            yield condition.this, condition.args["high"]
            yield condition.this, condition.args["low"]
        elif isinstance(condition, exp.And) and not self.is_own:  # both are null, as a match of groups has it
            tests = [part for part in condition.flatten() if isinstance(part, exp.Is) and not part.args.get("negate")]
            parts = [test.this for test in tests if isinstance(test.expression, exp.Null)]
            if len(parts) == 2:
                yield parts[0], parts[1]

    def _sides(self, operand: exp.Expr) -> list[Side]:
        if self.is_own:
            operand = unconverted(operand)
            columns = [operand] if isinstance(operand, exp.Column) else []
        else:
            inner = operand.walk(prune=lambda node: isinstance(node, exp.Query))
            columns = [node for node in inner if isinstance(node, exp.Column)]
        return [self.scope.find(column, self.rules) for column in columns]

    def _is_link(self, sides: list[Side], must_be_approved: bool) -> bool:
        """`sides` has the columns of one comparison."""
        near = [side for side in sides if side[0] is self.added]
        far = [side for side in sides if side[0] in self.earlier]
        return any(self._may_pair(one, other, must_be_approved) for one in near for other in far)

    def _may_pair(self, one: Side, other: Side, must_be_approved: bool) -> bool:
        origins = frozenset((one[1], other[1]))
        if Made.CONSTANT in origins:
            return False
        if not must_be_approved or origins in (self.rules.joins or ()):
            return True
        if not self.is_own and (Made.COMPUTED in origins or any(r and r.is_summary for r, _ in (one, other))):
            return True  # the planner lines up its own results by their groups
        return len(origins) == 1 and Made.COMPUTED not in origins


def refusal_of_commas(joins: list[Join], where: exp.Expr | None) -> Invalid | None:
    """For joins that have no condition of their own. WHERE must link each to the first tables, in any order."""
    linked, waiting = list(joins[0].earlier), joins
    while waiting:
        refused = []
        for join in waiting:
            if refusal := join._replace(earlier=linked).refusal(where and where.this):
                refused.append((join, refusal))
            else:
                linked.append(join.added)
        if len(refused) == len(waiting):
            return refused[0][1]
        waiting = [join for join, _ in refused]
    return None


def unconverted(node: exp.Expr) -> exp.Expr:
    while type(node) in functions.CONVERSIONS or type(node) is exp.Alias:
        node = node.this
    return node

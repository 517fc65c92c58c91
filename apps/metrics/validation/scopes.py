"""What names mean at one place in a statement."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from sqlglot import exp

from apps.core.errors import Invalid
from apps.metrics.validation.rules import ColumnName, Rules, TableName


class Made(Enum):
    """The origin of a value that is no physical column."""

    COMPUTED = "computed"
    CONSTANT = "constant"


Origin = ColumnName | Made


@dataclass(slots=True, eq=False)
class Relation:
    """A table, or the result of a query."""

    columns: Mapping[str, Origin]
    table: TableName | None = None
    is_one_row: bool = False
    is_summary: bool = False
    """Its rows are groups, or are made up."""
    used: set[str] = field(default_factory=set)


@dataclass(slots=True)
class Scope:
    outer: "Scope | None"
    relations: dict[str, Relation] = field(default_factory=dict)
    merged: set[str] = field(default_factory=set)
    """The columns of USING, which several relations may have."""
    aliases: Mapping[str, Origin] = field(default_factory=dict)
    has_aggregate: bool = False
    has_series: bool = False

    def find(self, column: exp.Expr, rules: Rules) -> tuple[Relation | None, Origin]:
        """Also marks it as used. An alias of the select list has no relation."""
        name, qualifier = rules.key(column.args["this"]), column.args.get("table")
        scope: Scope | None = self
        while scope:
            if qualifier:
                if relation := scope.relations.get(rules.key(qualifier)):
                    if name not in relation.columns:
                        break
                    relation.used.add(name)
                    return relation, relation.columns[name]
            elif having := [relation for relation in scope.relations.values() if name in relation.columns]:
                if len(having) > 1 and name not in scope.merged and name not in scope.aliases:
                    raise Invalid(f"Several tables have a column {column.name}. Write the table before it.")
                for relation in having:
                    relation.used.add(name)
                return having[0], having[0].columns[name]
            elif name in scope.aliases:
                return None, scope.aliases[name]
            scope = scope.outer
        if not qualifier and name in self.relations:
            raise Invalid(f"{column.name} stands for a whole row. Name its columns instead.")
        raise Invalid(f"There is no approved column {f'{qualifier.name}.' if qualifier else ''}{column.name}.")

"""A model while it is being imported: its members, where each came from, and what was left out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import ValidationError

from apps.core.errors import Invalid, TooLarge
from apps.metrics.semantic import format as written
from apps.metrics.semantic.formulas import Formula

Member = written.Entity | written.Dimension | written.Measure | written.Join

_SECTIONS = {
    written.Entity: "entities",
    written.Dimension: "dimensions",
    written.Measure: "measures",
    written.Join: "joins",
}


@dataclass(frozen=True, slots=True)
class Remark:
    file: str
    member: str
    """Empty if it concerns the whole file."""
    reason: str

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.member, self.reason) if part)


class Draft:
    """Keys are in lower case. A place is what the model's checks call a member: `tables.orders.joins.users`."""

    def __init__(self, dialect: str, earlier: written.SemanticModel) -> None:
        self.dialect, self.earlier = dialect, earlier
        self.tables: dict[str, written.Table] = {}
        self.metrics: dict[str, written.Metric] = {}
        self.aliases: dict[str, str] = {}
        self.needs: dict[str, set[str]] = {}
        """The metrics that each metric is made from. A measure of the same name must not stand in for one."""
        self.files: dict[str, str] = {}
        """By place, for each table, metric and alias that the project names, even if it was left out."""
        self.left_out: list[Remark] = []
        self.gone: dict[str, str] = {}
        """The members that were left out, by `table.member` and by `.member`."""
        self.notes: list[Remark] = []

    @contextmanager
    def attempt(self, file: str, member: str = "") -> Iterator[None]:
        """What fails inside is left out, and the import goes on."""
        try:
            yield
        except (Invalid, TooLarge) as error:
            self.leave_out(file, member, error.detail)
        except ValidationError as error:
            fault = error.errors()[0]
            message = fault["msg"].removeprefix("Value error, ").rstrip(".")
            self.leave_out(file, member, f"Its `{fault['loc'][0]}`: {message}." if fault["loc"] else f"{message}.")
        except RecursionError:
            self.leave_out(file, member, "It is nested too deeply.")

    def leave_out(self, file: str, member: str, reason: str) -> None:
        self.left_out.append(Remark(file, member, reason))
        self.gone[member.lower()] = member
        if "." in member:
            self.gone[member.lower()[member.rindex(".") :]] = member

    def claim(self, section: str, name: str, file: str) -> None:
        """From here on, what an earlier import stored under this name is gone, whether or not the new one is kept."""
        place = f"{section}.{name}".lower()
        if place in self.files:
            raise Invalid(f"{self.files[place]} already defines one of this name.")
        self.files[place] = file

    def add_table(self, table: written.Table) -> None:
        self.tables[table.name.lower()] = table

    def add_member(self, table: written.Table, member: Member) -> None:
        section: list[Member] = getattr(table, _SECTIONS[type(member)])
        if any(called(other) == called(member) for other in section):
            raise Invalid(f"{table.name} already has one of this name.")
        if isinstance(member, written.Measure) and member.expr not in {None, "*"}:
            # Refused now, it spares the model's checks a search for near names on behalf of each metric that needs it.
            Formula(member.expr or "", "aggregate" if member.agg == "custom" else "row", self.dialect)
        section.append(member)

    def add_metric(self, metric: written.Metric, needs: Iterable[str] = ()) -> None:
        self.metrics[metric.name.lower()] = metric
        self.needs[metric.name.lower()] = {name.lower() for name in needs}


def called(member: Member) -> str:
    return (member.name or member.to if isinstance(member, written.Join) else member.name).lower()

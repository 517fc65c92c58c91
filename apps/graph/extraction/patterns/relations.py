"""What a label says of its subject, whether it is a key, a field or the heading of a column."""

from collections.abc import Collection, Iterator
from datetime import date, timedelta
from typing import NamedTuple

from apps.graph.extraction.patterns import dates, names
from apps.graph.extraction.patterns.findings import STATED, Finding, Named, Page
from apps.graph.extraction.patterns.names import PARTIES

LONGEST_STATUS = 30


class Relation(NamedTuple):
    predicate: str
    types: tuple[str, ...]
    is_inverse: bool = False


RELATIONS = {
    "owner": Relation("owned_by", PARTIES),
    "author": Relation("authored_by", PARTIES),
    "assignee": Relation("assigned_to", PARTIES),
    "approver": Relation("approved_by", PARTIES),
    "contact": Relation("has_contact", PARTIES),
    "manager": Relation("reports_to", ("person",)),
    "members": Relation("member_of", ("person",), is_inverse=True),
    "depends on": Relation("depends_on", ("system", "vendor", "process")),
    "used by": Relation("depends_on", ("customer", "team", "system"), is_inverse=True),
    "customers": Relation("depends_on", ("customer",), is_inverse=True),
    "supplier": Relation("supplied_by", ("vendor",)),
}
_BY_SUBJECT = {
    ("person", "team"): Relation("member_of", ("team",)),
    ("system", "team"): RELATIONS["owner"],
    ("system", "vendor"): RELATIONS["supplier"],
    ("system", "customer"): RELATIONS["customers"],
    ("customer", "system"): Relation("depends_on", ("system",)),
    **{
        (kind, other): Relation("concerns", (other,))
        for kind in ("ticket", "contract", "decision", "task")
        for other in ("system", "customer", "vendor")
    },
}
OF_SYSTEMS = {"depends on", "used by", "customers"}
"""Whatever has one of these, and no other type, is a system."""


class Statement(NamedTuple):
    meaning: str
    value: str
    start: int
    end: int


def window(statements: list[Statement]) -> tuple[date | None, date | None]:
    """When the statements that stand together hold, if they say: the first day, and the first day after."""
    said = {one.meaning: one.value for one in statements}
    begins, ends = (dates.first_in(said.get(meaning, "")) for meaning in ("valid from", "valid until"))
    if begins and ends and ends < begins:
        return None, None
    return begins, ends + timedelta(days=1) if ends else None


def findings(page: Page, subject: Named, said: Statement, held: tuple[date | None, date | None]) -> Iterator[Finding]:
    def finding(subject: Named, predicate: str, other: Named | str) -> Finding:
        return Finding(subject, predicate, other, said.start, said.end, STATED, *held)

    def known(name: str, types: Collection[str]) -> Named | None:
        """An assertion can rest on one other source, so its two ends are not taken from different dictionaries."""
        entry = page.known(name, types)
        return entry if entry and subject.learnt_from in (None, entry.learnt_from) else None

    if relation := _BY_SUBJECT.get((subject.type, said.meaning)) or RELATIONS.get(said.meaning):
        if said.meaning == "manager" and subject.type != "person":
            return
        for other, address in names.listed(known, said.value, relation.types):
            if said.meaning == "contact" and subject.type == "person" and names.EMAIL.fullmatch(said.value):
                yield finding(subject, "identifier", said.value.lower())
            elif other[:3] != subject[:3]:
                first, second = (other, subject) if relation.is_inverse else (subject, other)
                yield finding(first, relation.predicate, second)
            if address and address != other.name.lower():
                yield finding(other, "identifier", address)
    elif said.meaning == "status" and 0 < len(status := names.plain(said.value).strip(". ")) <= LONGEST_STATUS:
        yield finding(subject, "status", status.lower())
    elif said.meaning in ("date", "due") and (day := dates.first_in(said.value)):
        yield finding(subject, "dated" if said.meaning == "date" else "due_on", day.isoformat())
    elif said.meaning == "aliases":
        yield from (finding(subject, "alias", alias) for alias in names.aliases(said.value))

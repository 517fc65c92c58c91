"""Matches sources to the rules of their connector."""

from collections.abc import Sequence
from functools import cached_property
from uuid import UUID

from apps.connectors.models import Connector
from apps.sources import patterns
from apps.sources.models import Ruling, Source
from apps.sources.models.terms import TERMS


def assign(connector: Connector, sources: Sequence[Source]) -> None:
    """Sets the `ruling` of sources that are about to be written. The caller has its turn at the connector."""
    book = Rulebook(connector)
    for source in sources:
        source.ruling = book.ruling_for(source.external_id)


class Rulebook:
    """A connector's rules, read once."""

    def __init__(self, connector: Connector) -> None:
        self._connector = connector
        newest_first = connector.source_rules.order_by("-created_at")
        rules = sorted(newest_first, key=lambda rule: (-rule.priority, -len(rule.pattern)))
        self._rules = {rule.pk: rule for rule in rules}
        self._tests = sorted((rule.pk, patterns.compiled(rule.pattern).search) for rule in rules)

    @cached_property
    def rulings(self) -> dict[tuple[UUID, ...], Ruling]:
        return {tuple(ruling.rule_ids): ruling for ruling in Ruling.objects.filter(connector=self._connector)}

    def ruling_for(self, external_id: str) -> Ruling | None:
        path = patterns.fold(external_id)
        matching = tuple(pk for pk, matches in self._tests if matches(path))
        if matching and matching not in self.rulings:
            self.rulings[matching] = self.settle(Ruling(connector=self._connector, rule_ids=list(matching)))
        return self.rulings[matching] if matching else None

    def settle(self, ruling: Ruling) -> Ruling:
        """Takes each term from the first rule that sets it, and saves the ruling."""
        ordered = [rule for pk, rule in self._rules.items() if pk in ruling.rule_ids]
        # Only a higher priority lowers a sensitivity.
        strictest = sorted(ordered, key=lambda rule: (-rule.priority, -(rule.sensitivity or 0)))
        ruling.settled_by = {}
        for term in TERMS:
            rule = next((rule for rule in (strictest if term == "sensitivity" else ordered) if rule.sets(term)), None)
            attribute = "owner_id" if term == "owner" else term
            setattr(ruling, attribute, getattr(rule or Ruling(), attribute))
            if rule:
                ruling.settled_by[term] = rule.name
        ruling.inherits_readers = "readers" not in ruling.settled_by
        ruling.save()
        return ruling

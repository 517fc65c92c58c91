"""What the extractors have stored, as one reader may know it."""

from apps.graph import vocabulary
from apps.graph.extraction import running
from apps.graph.models import Assertion


def settle(company):
    """Does what the sweep would."""
    for connector_id in running.behind(company.workspace.pk):
        running.catch_up(connector_id, lambda done, total: None)


def assertions(company, who):
    return Assertion.objects.visible_to(company.actor(who)).filter(retired_at=None)


def names(company, who):
    named = assertions(company, who).filter(predicate="name").order_by("confidence")
    return {one.subject: f"{vocabulary.type_of(one.subject).value}:{one.value}" for one in named}


def facts(company, who):
    known = names(company, who)
    stated = assertions(company, who).exclude(predicate="name")
    return {f"{known[one.subject]} {one.predicate} {known.get(one.object, one.value)}" for one in stated}

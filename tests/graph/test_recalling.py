from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from apps.connectors.models import Connector
from apps.graph import store
from apps.graph.claims import Claim, Thing
from apps.graph.models import Assertion
from apps.graph.retrieval import opening, questions, sight
from apps.sources.models import Source
from tests.support.graph import id_of, say

BILLING, LEDGER, VAULT = (Thing("system", name) for name in ("Billing", "Ledger", "Vault"))


def test_what_a_process_has_kept_gives_the_answer_that_a_new_one_would(acme, monkeypatch):
    monkeypatch.setattr(sight, "SMALLEST_HUB", 1)
    say(acme, "a", Claim(BILLING, "uses", LEDGER, 0, 4))
    say(acme, "b", Claim(BILLING, "uses", VAULT, 0, 4), freshness_sla=timedelta(days=1))
    connectors, now = acme.all(Connector).filter(name="docs"), timezone.now()
    acme.all(Source).update(marker="seen")
    rule = {"name": "all", "connector": "docs", "pattern": "**"}

    def answer():
        found = questions.neighbors(acme.actor("lead"), id_of(BILLING))
        return found.model_dump(), found.evidence.sensitivity

    for change in [
        lambda: acme.all(Source).filter(external_id="a").update(limitations="A draft."),
        lambda: acme.apply(source_rules=[rule | {"trust": "unverified"}]),
        lambda: acme.apply(source_rules=[rule | {"citation_policy": "do_not_cite"}]),
        lambda: connectors.update(synced_at=now - timedelta(days=2)),
        lambda: connectors.update(health=Connector.Health.DOWN),
        lambda: connectors.update(sensitivity=0),
        lambda: store.erase(acme.workspace.pk, Assertion.objects.filter(source__external_id="a")),
    ]:
        before = answer()
        change()
        after = answer()
        opening._known.clear()
        assert before != after == answer()


def test_nothing_is_kept_of_a_transaction_that_is_rolled_back(acme):
    say(acme, "a", Claim(BILLING, "uses", LEDGER, 0, 4))
    reader = acme.actor("intern")
    questions.search(reader, "billing")
    with transaction.atomic():
        for name in ("first", "second"):
            acme.all(Connector).filter(name__in=["docs", "first"]).update(name=name)
            assert questions.neighbors(reader, id_of(BILLING)).facts[0].evidence[0].citation.label.startswith(name)
        transaction.set_rollback(True)
    assert questions.neighbors(reader, id_of(BILLING)).facts[0].evidence[0].citation.label.startswith("docs")

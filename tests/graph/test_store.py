import pytest
from django.db import DatabaseError

from apps.core.errors import Invalid
from apps.graph import store
from apps.graph.claims import Claim, Thing
from apps.graph.models import Assertion, Method
from tests.support.graph import publish, remove

BILLING, ADA, BO = Thing("system", "Billing"), Thing("person", "Ada"), Thing("person", "Bo")
TEXT = "Billing is owned by Ada. Bo uses it."


def say(company, version, *claims):
    return store.record(company.workspace.pk, "test", {version: claims})


def states(company, predicate):
    rows = company.all(Assertion).filter(predicate=predicate).order_by("version__number")
    return [row.retirement or row.status for row in rows]


def test_recording_twice_changes_nothing_and_listeners_hear_only_changes(acme, monkeypatch):
    heard = []
    monkeypatch.setattr(store, "listeners", [heard.append])
    version, claims = publish(acme, "a", TEXT), [Claim(BILLING, "owned_by", ADA, 0, 24), Claim(BILLING, "uses", BO)]
    assert say(acme, version, *claims).added == 5
    assert say(acme, version, *claims) == store.Recorded()
    assert [set(change.assertions) for change in heard] == [{row.pk for row in acme.all(Assertion)}]


def test_a_new_version_retires_what_it_no_longer_says_and_keeps_decisions(acme):
    first = publish(acme, "a", TEXT)
    say(acme, first, Claim(BILLING, "owned_by", ADA), Claim(BO, "uses", BILLING))
    store.decide(acme.actor("steward"), acme.get(Assertion, predicate="uses"), confirm=False)
    say(acme, publish(acme, "a", "Bo uses Billing."), Claim(BO, "uses", BILLING))
    assert (states(acme, "owned_by"), states(acme, "uses")) == (["dropped"], ["restated", "rejected"])
    assert say(acme, first, Claim(BILLING, "owned_by", ADA)) == store.Recorded()


def test_a_candidate_follows_its_evidence_from_version_to_version(acme):
    claim = Claim(BILLING, "owned_by", ADA, 0, 24, Method.MODEL)
    version = publish(acme, "a", TEXT)
    waiting = store.add(acme.actor("bot"), version, claim)
    assert store.add(acme.actor("bot"), version, claim) == waiting
    assert {row.status for row in acme.all(Assertion)} == {"waiting"}
    publish(acme, "a", f"News. {TEXT}")
    store.decide(acme.actor("steward"), acme.get(Assertion, predicate="owned_by", start=6), confirm=True)
    assert [row.status for row in acme.all(Assertion).filter(retired_at=None)] == ["confirmed"] * 3
    publish(acme, "a", "Nobody owns Billing.")
    assert states(acme, "owned_by") == ["restated", "dropped"]


def test_a_candidate_is_retired_when_one_of_its_names_is_taken_out_of_the_source(acme):
    store.add(acme.actor("bot"), publish(acme, "a", TEXT), Claim(BO, "uses", BILLING, 25, 36, Method.MODEL))
    publish(acme, "a", "Something is owned by Ada. Bo uses it.")
    assert not acme.all(Assertion).filter(retired_at=None)


def test_a_rejection_holds_when_a_dictionary_begins_or_ceases_to_give_the_names(acme):
    version, dictionary = publish(acme, "a", TEXT), publish(acme, "names").source_id
    say(acme, version, Claim(BO, "uses", BILLING))
    store.decide(acme.actor("steward"), acme.get(Assertion, predicate="uses"), confirm=False)
    say(acme, version, Claim(BO, "uses", BILLING, via=dictionary), Claim(ADA, "uses", BILLING, via=dictionary))
    assert acme.get(Assertion, subject=BO.number, predicate="uses", retired_at=None).status == "rejected"
    store.decide(acme.actor("steward"), acme.get(Assertion, subject=ADA.number, predicate="uses"), confirm=False)
    assert store.add(acme.actor("bot"), version, Claim(ADA, "uses", BILLING, 0, 24, Method.MODEL)).status == "rejected"


def test_rejecting_a_proposed_entity_leaves_the_name_that_was_extracted(acme):
    version = publish(acme, "a", TEXT)
    say(acme, version, Claim(BILLING))
    proposed = store.add(acme.actor("bot"), version, Claim(BILLING, end=24, method=Method.MODEL, confidence=0.5))
    store.decide(acme.actor("steward"), proposed, confirm=False)
    say(acme, publish(acme, "a", "Billing."), Claim(BILLING))
    assert {row.status for row in acme.all(Assertion).filter(extractor="test")} == {"accepted"}


@pytest.mark.parametrize(
    ("claim", "why"),
    [
        (Claim(BILLING, "uses", ADA, 0, 999, Method.MODEL), "not in the source"),
        (Claim(BILLING, "uses", ADA, 25, 36, Method.MODEL), "names neither"),
        (Claim(BILLING, "uses", Thing("person", "Cy"), 0, 24, Method.MODEL), "does not contain “Cy”"),
        (Claim(BILLING, "Uses It", ADA), "lower case"),
    ],
)
def test_a_claim_that_the_source_does_not_bear_out_is_dropped(acme, claim, why):
    version = publish(acme, "a", TEXT)
    assert why in say(acme, version, claim).dropped[0][1]
    with pytest.raises(Invalid, match=why):
        store.add(acme.actor("bot"), version, claim)
    assert not acme.all(Assertion)


def test_a_rejection_covers_every_wording_of_the_claim_in_its_source(acme):
    version, bot = publish(acme, "a", TEXT), acme.actor("bot")
    first, _ = (store.add(bot, version, Claim(BO, "uses", BILLING, start, 36, Method.MODEL)) for start in (0, 25))
    store.decide(acme.actor("steward"), first, confirm=False)
    store.add(bot, version, Claim(BO, "uses", BILLING, 11, 36, Method.MODEL))
    assert [row.status for row in acme.all(Assertion)] == ["rejected"] * 9


def test_assertions_are_append_only_and_retire_with_their_source(acme):
    say(acme, publish(acme, "a", TEXT), Claim(BILLING, "owned_by", ADA))
    for change in [{"predicate": "uses"}, {"value": "Eve"}]:
        with pytest.raises(DatabaseError, match="append-only"):
            acme.all(Assertion).update(**change)
    remove(acme, "a")
    assert states(acme, "owned_by") == ["removed"]

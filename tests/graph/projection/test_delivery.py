import threading
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from apps.core import concerns
from apps.core.actor import Sensitivity
from apps.core.errors import Conflict
from apps.core.models import Workspace
from apps.graph import store
from apps.graph.claims import Claim, Thing
from apps.graph.models import Assertion
from apps.graph.projection import admission, applying, planning
from apps.graph.projection.models import AdmittedSource, Operation, Placement, Projection
from apps.sources.models import Source
from tests.support.company import code
from tests.support.graph import publish, remove
from tests.support.servers import at_once


def name(company, *names):
    for one in names:
        store.record(company.workspace.pk, "test", {publish(company, one): [Claim(Thing("team", one), "is", "here")]})


def troubles(company):
    return [concern.text for concern in concerns.find(company.workspace.pk) if "Neo4j" in concern.text]


def test_nothing_is_kept_while_it_is_off_and_turning_it_on_fills_neo4j(acme, neo4j, relay, settings):
    name(acme, "Ada")
    assert neo4j.catch_up().names() == ["Ada"]
    settings.CORTEX_NEO4J_URL = ""
    applying.take_turns()
    name(acme, "Bo")
    remove(acme, "Ada")
    assert not any(model.objects.exists() for model in (Projection, Operation, Placement, AdmittedSource))
    with pytest.raises(Conflict, match="CORTEX_NEO4J_URL"):
        applying.rebuild(acme.operator)
    settings.CORTEX_NEO4J_URL = relay.url
    assert neo4j.catch_up().names() == ["Bo"]
    told = [event.type for event in acme.events(type__startswith="projection.")]
    assert told == ["projection.started", "projection.stopped", "projection.started"]


def test_unless_others_are_named_only_the_first_organisation_is_projected(acme, other, settings):
    settings.CORTEX_NEO4J_URL = "bolt://127.0.0.1"
    assert list(admission.wanted()) == [Workspace.objects.filter(kind="organisation").earliest("created_at").pk]


def test_it_shows_its_lag_during_an_outage_and_catches_up_after(acme, neo4j, relay):
    name(acme, "Ada", "Bo")
    neo4j.catch_up()
    relay.is_cut = True
    name(acme, "Cy")
    acme.all(Source).filter(external_id="Bo").update(sensitivity=Sensitivity.RESTRICTED)
    applying.take_turns()
    Operation.objects.update(logged_at=timezone.now() - timedelta(minutes=3))
    shown = acme.call("auditor", "graph_projection").json()
    assert (shown["state"], shown["pending"], shown["lag_seconds"] // 60) == ("failing", 6, 3)
    assert troubles(acme) == [shown["summary"]]
    assert "cannot be reached" in acme.browser("steward").get("/graph/neo4j/").text
    assert neo4j.names() == ["Ada", "Bo"]
    relay.is_cut = False
    assert neo4j.catch_up().names() == ["Ada", "Cy"]
    assert (troubles(acme), neo4j.status.projected_sources, neo4j.status.sources) == ([], 2, 3)


def test_a_batch_whose_answer_is_lost_is_neither_doubled_nor_left_behind(acme, neo4j, relay):
    neo4j.catch_up()
    name(acme, "Ada", "Bo")
    relay.loses_next_commit = True
    applying.take_turns()
    assert (neo4j.status.state, neo4j.names()) == ("failing", ["Ada", "Bo"])
    remove(acme, "Bo")
    relay.is_cut = False
    assert (neo4j.catch_up().facts(), neo4j.names()) == (["Ada IS here"], ["Ada"])
    assert len(acme.events(type="projection.started")) == 1


def test_an_operation_that_commits_after_a_later_one_is_applied(acme, neo4j):
    name(acme, "Ada")
    neo4j.catch_up()
    version, logged, overtaken = publish(acme, "slow"), threading.Event(), threading.Event()
    neo4j.catch_up()

    @transaction.atomic
    def slowly():
        store.record(acme.workspace.pk, "test", {version: [Claim(Thing("team", "Slow"))]})
        logged.set()
        overtaken.wait(30)

    def overtake():
        logged.wait(30)
        acme.all(Source).filter(external_id="Ada").update(sensitivity=Sensitivity.RESTRICTED)
        seen = neo4j.catch_up().names()
        overtaken.set()
        return seen

    assert at_once(slowly, overtake)[1] == []
    assert neo4j.catch_up().names() == ["Slow"]


def restrict(company):
    company.all(Source).filter(external_id="Ada").update(sensitivity=Sensitivity.RESTRICTED)


def reword_and_restrict(company):
    store.record(company.workspace.pk, "test", {publish(company, "Ada", "Reworded"): []})
    restrict(company)


def erase(company):
    store.erase(company.workspace.pk, Assertion.objects.filter(source__external_id="Ada"))


@pytest.mark.parametrize("close", [restrict, reword_and_restrict, erase, lambda company: remove(company, "Ada")])
def test_what_has_become_too_sensitive_goes_ahead_of_a_backlog(acme, neo4j, monkeypatch, close):
    name(acme, "Ada")
    neo4j.catch_up()
    name(acme, "Bo", "Cy")
    close(acme)
    monkeypatch.setattr(planning, "OPERATIONS_AT_A_TIME", 2)
    monkeypatch.setattr(applying, "TURN_SECONDS", 0)
    applying.take_turns()
    assert (neo4j.names(), neo4j.status.state) == ([], "behind")


@pytest.mark.parametrize(
    "mishap", ["MATCH (n) DETACH DELETE n", "MATCH (n:CortexProjection) SET n.stamp = randomUUID()"]
)
def test_a_wiped_or_restored_neo4j_is_noticed_and_filled_again(acme, neo4j, mishap):
    name(acme, "Ada")
    before = neo4j.catch_up().everything()
    neo4j.cypher("MATCH (n:Team) SET n.name = 'Older'")
    neo4j.cypher(mishap)
    assert neo4j.catch_up().everything() == before


def test_a_rebuild_mends_cortex_s_nodes_and_leaves_all_others_alone(acme, neo4j):
    neo4j.cypher("CREATE (:Team {name: 'Ada', workspace_id: $id})-[:IS]->(:Mine)", id=str(acme.workspace.pk))
    name(acme, "Ada")
    before = neo4j.catch_up().everything()
    neo4j.cypher("MATCH (n:CortexValue) DETACH DELETE n")
    applying.rebuild(acme.operator)
    assert neo4j.status.state == "building"
    assert neo4j.catch_up().everything() == before
    assert neo4j.cypher("MATCH (n:Team)-[:IS]->(:Mine) RETURN labels(n)") == [[["Team"]]]


def test_a_wrong_password_is_named_and_never_shown(acme, neo4j, settings, caplog):
    settings.CORTEX_NEO4J_PASSWORD = "not-the-password"
    applying.take_turns()
    assert "CORTEX_NEO4J_PASSWORD" in troubles(acme)[0]
    assert "not-the-password" not in acme.ledger_text() + caplog.text + str(Projection.objects.values())


def test_it_is_reported_when_no_worker_looks_after_it(acme, neo4j):
    neo4j.catch_up()
    Projection.objects.update(checked_at=timezone.now() - timedelta(hours=1))
    assert troubles(acme) == ["No worker is updating Neo4j."]


def test_only_staff_see_how_it_stands(acme):
    assert acme.call("steward", "graph_projection").json()["state"] == "off"
    assert code(acme.call("analyst", "graph_projection")) == "denied"
    assert acme.browser("analyst").get("/graph/neo4j/").status_code in (403, 404)

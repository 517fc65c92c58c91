import random
import re
from datetime import date
from pathlib import Path

import pytest

from apps.connectors.models import Connector
from apps.core.actor import Sensitivity
from apps.graph import store
from apps.graph.claims import Claim, Thing
from apps.graph.models import Assertion, Correction, Method
from apps.graph.projection import applying, planning
from apps.ledger import changes
from apps.sources.models import Source
from tests.support.graph import publish, remove

BILLING, LEDGER = Thing("system", "Billing"), Thing("system", "Ledger")
ADA, BO, INITECH = Thing("person", "Ada"), Thing("person", "Bo"), Thing("customer", "Initech")
OWNED, USED = Claim(BILLING, "owned_by", ADA), Claim(BO, "uses", BILLING)


def say(company, path, *claims, text="Some text.", **terms):
    version = publish(company, path, f"{path}: {text}", **terms)  # a copy would take on its original's limits
    store.record(company.workspace.pk, "test", {version: claims})
    return version


def test_a_relationship_says_where_it_is_from_and_when_it_holds(acme, neo4j):
    ada = Thing("person", "Ada", aliases=("A. L.",), identifiers=("ada@example.com",))
    valid = {"valid_from": date(2024, 1, 1), "valid_until": date(2025, 1, 1)}
    version = say(
        acme, "a.md", Claim(BILLING, "owned_by", ada, confidence=0.9, **valid), Claim(BILLING, "status", "up")
    )
    say(acme, "b.md", OWNED)
    assert neo4j.catch_up().facts() == ["Billing OWNED_BY Ada", "Billing OWNED_BY Ada", "Billing STATUS up"]
    [[fact, owner]] = neo4j.cypher(
        "MATCH (:System)-[r {source: 'a.md'}]->(p:Person) RETURN properties(r), properties(p)"
    )
    assert fact == {
        "id": str(acme.get(Assertion, predicate="owned_by", version=version).pk),
        "workspace": acme.name,
        "connector": "docs",
        "source": "a.md",
        "source_id": str(version.source_id),
        "version": 1,
        "version_id": str(version.pk),
        "confidence": 0.9,
        "method": "deterministic",
        "observed_at": version.observed_at,
        **valid,
    }
    assert (owner["aliases"], owner["identifiers"]) == (["A. L."], ["ada@example.com"])


def test_text_that_looks_like_cypher_stays_text(acme, neo4j):
    name = "x'}) DETACH DELETE n // `$rows` \\u0060"
    say(acme, name, Claim(Thing("system", name), "match", name))
    assert neo4j.catch_up().facts() == [f"{name} MATCH {name}"]


def test_a_new_version_takes_away_the_facts_names_and_values_that_it_no_longer_gives(acme, neo4j):
    say(
        acme,
        "a",
        Claim(Thing("system", "Billing", aliases=("Till",)), "owned_by", ADA),
        USED,
        Claim(BO, "status", "in"),
    )
    assert neo4j.catch_up().names() == ["Ada", "Billing", "Bo"]
    say(acme, "a", USED, text="Other text.")
    assert (neo4j.catch_up().facts(), neo4j.names()) == (["Bo USES Billing"], ["Billing", "Bo"])
    assert not re.search("Till|CortexValue", str(neo4j.everything()))


def test_a_candidate_goes_only_once_it_is_confirmed(acme, neo4j):
    neo4j.catch_up()
    version = publish(acme, "a", "Billing is owned by Ada.")
    candidate = store.add(acme.actor("bot"), version, Claim(BILLING, "owned_by", ADA, 0, 24, Method.MODEL))
    assert neo4j.catch_up().names() == []
    store.decide(acme.actor("steward"), candidate, confirm=True)
    assert neo4j.catch_up().facts() == ["Billing OWNED_BY Ada"]
    store.decide(acme.actor("steward"), candidate, confirm=False)
    assert neo4j.catch_up().names() == []


def edit(company, model, lookups, **fields):
    row = company.get(model, **lookups)
    vars(row).update(fields)
    changes.save(company.operator, row)


def source(**fields):
    return lambda company: edit(company, Source, {"external_id": "a"}, **fields)


def connector(**fields):
    return lambda company: edit(company, Connector, {"name": "docs"}, **fields)


def rule(**fields):
    return lambda company: company.apply(source_rules=[{"name": "rule", "connector": "docs", "pattern": "a", **fields}])


def quarantine(company):
    source_id = str(company.get(Source, external_id="a").pk)
    company.call("steward", "source_quarantine", source_id=source_id, reason="Wrong").raise_for_status()


def mask(**terms):
    grant = {"name": "mask", "to": "user:intern", "sensitive_fields": ["email"], **terms}
    return lambda company: company.apply(grants=[grant])


@pytest.mark.parametrize(
    "close",
    [
        pytest.param(lambda company: remove(company, "a"), id="removed"),
        pytest.param(lambda company: store.erase(company.workspace.pk, Assertion.objects.all()), id="erased"),
        pytest.param(lambda company: company.get(Connector, name="docs").delete(), id="connector deleted"),
        pytest.param(quarantine, id="quarantined"),
        pytest.param(source(sensitivity=Sensitivity.CONFIDENTIAL), id="source above the ceiling"),
        pytest.param(rule(sensitivity="confidential"), id="rule above the ceiling"),
        pytest.param(connector(sensitivity=Sensitivity.CONFIDENTIAL), id="connector above the ceiling"),
        pytest.param(source(inherits_readers=False), id="no readers"),
        pytest.param(rule(inherits_readers=False, readers=["group:finance"]), id="narrow readers"),
        pytest.param(connector(enabled=False), id="connector off"),
        pytest.param(mask(connector="docs"), id="masked for someone"),
        pytest.param(mask(), id="masked for someone on every connector"),
        pytest.param(rule(citation_policy="do_not_cite"), id="not to be cited"),
        pytest.param(rule(strict_freshness=True, freshness_sla="1s"), id="stale"),
    ],
)
def test_all_of_a_source_leaves_with_it(acme, neo4j, close):
    say(acme, "a", OWNED, Claim(ADA, "status", "away"))
    acme.all(Source).update(observed_at="2020-01-01T00:00Z")
    assert len(neo4j.catch_up().facts()) == 2
    close(acme)
    assert neo4j.catch_up().everything() == ([], [])


def test_a_fact_needs_its_dictionary_too(acme, neo4j):
    dictionary = publish(acme, "a")
    say(acme, "b", Claim(BILLING, "owned_by", ADA, via=dictionary.source_id), USED)
    assert neo4j.catch_up().names() == ["Ada", "Billing", "Bo"]
    source(citation_policy="do_not_cite")(acme)
    assert neo4j.catch_up().facts() == ["Bo USES Billing"]
    source(citation_policy="")(acme)
    assert neo4j.catch_up().names() == ["Ada", "Billing", "Bo"]


def test_an_entity_above_the_ceiling_leaves_with_its_facts(acme, neo4j):
    say(acme, "a", OWNED, USED, Claim(Thing("contract", "Deal", sensitivity=Sensitivity.RESTRICTED), "covers", BILLING))
    assert neo4j.catch_up().names() == ["Ada", "Billing", "Bo"]
    store.classify(acme.operator, [ADA.number], Sensitivity.CONFIDENTIAL)
    assert (neo4j.catch_up().facts(), neo4j.names()) == (["Bo USES Billing"], ["Billing", "Bo"])


def test_only_the_operator_s_settings_let_more_through(acme, other, neo4j, settings):
    say(acme, "open", Claim(ADA))
    say(acme, "finance", Claim(BO), readers=["group:finance"])
    say(acme, "confidential", Claim(BILLING), sensitivity=Sensitivity.CONFIDENTIAL)
    say(other, "open", Claim(INITECH))

    def names():
        return [name for [name] in neo4j.catch_up().cypher("MATCH (n:CortexEntity) RETURN n.name ORDER BY n.name")]

    assert names() == ["Ada"]
    settings.CORTEX_NEO4J_GROUPS, settings.CORTEX_NEO4J_CEILING = ["finance"], "confidential"
    settings.CORTEX_NEO4J_WORKSPACES = [acme.name, other.name]
    assert names() == ["Ada", "Billing", "Bo", "Initech"]
    settings.CORTEX_NEO4J_CEILING, settings.CORTEX_NEO4J_WORKSPACES = "internal", [acme.name]
    assert names() == ["Ada", "Bo"]


def test_merges_splits_and_their_undoing_carry_over(acme, neo4j):
    say(acme, "a", OWNED)
    second = say(acme, "b", Claim(ADA, "uses", LEDGER), Claim(Thing("person", "Ada", "ada"), "uses", LEDGER))
    say(acme, "c", USED)
    before = neo4j.catch_up().everything()
    merge = store.correct(acme.operator, BO.number, into=ADA.number)
    assert neo4j.catch_up().facts() == ["Ada USES Billing", "Ada USES Ledger", "Billing OWNED_BY Ada"]
    assert neo4j.cypher("MATCH (n:Person) RETURN n.name, n.aliases") == [["Ada", ["Bo"]]]
    store.undo(acme.operator, merge)
    split = store.correct(acme.operator, ADA.number, sources=[second.source_id])
    assert neo4j.catch_up().cypher("MATCH (:Person {name: 'Ada'})-[r]-() RETURN count(DISTINCT startNode(r))") == [[2]]
    assert neo4j.names() == ["Ada", "Ada", "Billing", "Bo", "Ledger"]
    store.undo(acme.operator, split)
    assert neo4j.catch_up().everything() == before


def test_a_merge_into_an_entity_that_is_not_projected_shows_nothing_of_it(acme, neo4j):
    say(acme, "a", Claim(ADA), sensitivity=Sensitivity.RESTRICTED)
    say(acme, "b", USED)
    before = neo4j.catch_up().everything()
    assert neo4j.names() == ["Billing", "Bo"]
    store.correct(acme.operator, BO.number, into=ADA.number)
    assert neo4j.catch_up().everything() == before
    source(sensitivity=None)(acme)
    assert neo4j.catch_up().names() == ["Ada", "Billing"]
    source(sensitivity=Sensitivity.RESTRICTED)(acme)
    assert neo4j.catch_up().everything() == before


@pytest.mark.parametrize("seed", range(2))
def test_any_run_of_changes_leaves_what_a_rebuild_would(acme, neo4j, monkeypatch, seed):
    monkeypatch.setattr(planning, "OPERATIONS_AT_A_TIME", 12)
    monkeypatch.setattr(applying, "TURN_SECONDS", 0)  # one batch a turn, so that changes meet a backlog
    dice, things = random.Random(seed), [Thing("team", f"Team {n}", aliases=(f"T{n}",)) for n in range(6)]
    say(acme, "a", *map(Claim, things))
    for step in range(30):
        path, (one, another) = dice.choice("abcd"), dice.sample(things, 2)
        sources, standing = acme.all(Source).filter(external_id=path), acme.all(Correction).filter(undone_at=None)
        match dice.choice(["say", "say", "say", "remove", "restrict", "classify", "merge", "split", "undo"]):
            case "say":
                say(acme, path, Claim(one, "helps", another), Claim(one, "status", str(step)), text=str(step))
            case "remove":
                remove(acme, path)
            case "restrict":
                sources.update(sensitivity=dice.choice([None, Sensitivity.RESTRICTED]))
            case "classify":
                store.classify(acme.operator, [one.number], dice.choice([0, 0, Sensitivity.RESTRICTED]))
            case "merge":
                store.correct(acme.operator, one.number, into=another.number)
            case "split":
                store.correct(acme.operator, one.number, sources=[source.pk for source in sources])
            case "undo" if standing:
                store.undo(acme.operator, dice.choice(standing))
        applying.take_turns()
    monkeypatch.undo()
    followed = neo4j.catch_up().everything()
    applying.rebuild(acme.operator)
    assert all(followed)
    assert neo4j.catch_up().everything() == followed


def test_the_manual_s_cypher_answers_its_questions(acme, neo4j):
    ended = Claim(BILLING, "owned_by", BO, valid_until=date(2020, 1, 1))
    say(acme, "a.md", OWNED, ended, Claim(INITECH, "depends_on", LEDGER), Claim(LEDGER, "depends_on", BILLING))
    examples = re.findall(r"```cypher\n(.*?)```", (Path(__file__).parents[3] / "docs/neo4j.md").read_text(), re.DOTALL)
    assert list(map(neo4j.catch_up().cypher, examples)) == [[["Ada", ["a.md"], 1.0]], [["Initech"]], [["Ledger"]], []]
    assert neo4j.cypher("MATCH (n) RETURN n") == []

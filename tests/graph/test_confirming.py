import pytest

from apps.core.models import Workspace
from apps.graph.claims import Claim, Thing
from apps.graph.models import Assertion
from apps.graph.retrieval import questions
from tests.support.company import code
from tests.support.graph import id_of, publish, say, sentences

TEXT = "Billing is owned by Ada."
BILLING, ADA = Thing("system", "Billing"), Thing("person", "Ada")


def propose(company, version, who="analyst+helper"):
    fact = {"subject": {"type": "system", "name": "Billing"}, "object": {"type": "person", "name": "Ada"}}
    evidence = {"version_id": str(version.pk), "quote": TEXT}
    return company.call(who, "graph_assert", **fact, predicate="owned_by", evidence=evidence).json()


def decide(company, who, assertion_id, decision):
    return company.call(who, "graph_decide", assertion_id=str(assertion_id), decision=decision)


def served(company):
    return sentences(questions.entity(company.actor("lead"), id_of(BILLING)).facts)


@pytest.fixture
def company(acme):
    acme.apply(grants=[{"name": "asserting", "to": "everyone", "allow": ["graph_assert"]}])
    return acme


def test_a_candidate_is_confirmed_by_another_person_who_may_read_its_source(company):
    candidate = propose(company, publish(company, "a.md", TEXT, readers=["group:finance"]))["assertion_id"]

    [listed] = company.call("lead", "graph_queue").json()["candidates"]
    assert (listed["asserted_by"], listed["fact"]["evidence"][0]["quote"]) == ("analyst+helper", TEXT)
    assert company.call("admin", "graph_queue").json() == {"candidates": [], "total": 0}
    assert company.call("lead", "graph_queue", query="payroll").json()["total"] == 0
    refusals = {"admin": "not_found", "analyst": "denied", "lead+helper": "denied", "bot": "denied"}
    assert {who: code(decide(company, who, candidate, "confirm")) for who in refusals} == refusals

    assert decide(company, "lead", candidate, "confirm").json() == {"status": "confirmed"}
    assert served(company) == {"Billing owned_by Ada"}
    assert code(decide(company, "deputy", candidate, "reject")) == "denied"
    assert decide(company, "steward", candidate, "reject").json() == {"status": "rejected"}


def test_in_a_personal_workspace_one_confirms_for_ones_own_agent(company):
    candidate = propose(company, publish(company, "a.md", TEXT))["assertion_id"]
    Workspace.objects.filter(pk=company.workspace.pk).update(kind=Workspace.Kind.PERSONAL)
    assert decide(company, "analyst", candidate, "confirm").json() == {"status": "confirmed"}


def test_a_rejection_outlives_a_new_version_and_another_agents_assertion(company):
    decide(company, "lead", propose(company, publish(company, "a.md", TEXT))["assertion_id"], "reject")
    again = propose(company, publish(company, "a.md", f"A new line.\n{TEXT}"), "bot")
    assert again["status"] == "rejected"
    assert company.call("lead", "graph_queue").json()["total"] == 0


def test_an_extracted_fact_that_is_marked_wrong_stays_so_until_that_is_taken_back(company):
    say(company, "a.md", Claim(BILLING, "owned_by", ADA))
    name = company.get(Assertion, value="Ada")
    assert code(decide(company, "intern", name.pk, "reject")) == "conflict"
    form = {"assertion_id": company.get(Assertion, predicate="owned_by").pk, "decision": "reject"}
    answer = company.browser("intern").post("/graph/queue/decide/", form | {"back": "//elsewhere.example/"})
    assert answer["Location"] == "/graph/queue/"

    say(company, "a.md", Claim(BILLING, "owned_by", ADA), text="A second version.")

    assert served(company) == set()
    [wrong] = company.call("intern", "graph_queue", status="rejected").json()["candidates"]
    decide(company, "intern", wrong["assertion_id"], "confirm")
    assert served(company) == {"Billing owned_by Ada"}

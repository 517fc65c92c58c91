from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.access import proposals
from apps.access.models import Proposal
from apps.approvals.models import ApprovalPolicy
from apps.connectors.models import Connector, ToolBinding
from apps.grants.models import Grant
from apps.identity.models import Principal
from apps.ledger import changes
from apps.notices.models import Notice
from apps.sources.models import Source
from tests.support.company import code

RESOURCES = {
    Principal: "principals",
    Grant: "grants",
    Connector: "connectors",
    ToolBinding: "tool-bindings",
    ApprovalPolicy: "approval-policies",
}
MINE = {"name": "mine", "to": "user:admin", "connector": "shop", "allow": ["lookup", "refund"]}
LATER = (timezone.now() + timedelta(days=9)).isoformat()


def change(company, model, name, body, who="admin"):
    """Creates if there is no name, and deletes if there is no body."""
    path = f"{RESOURCES[model]}/{f'{company.get(model, name=name).pk}/' if name else ''}"
    return company.rest(who, "DELETE" if body is None else "PATCH" if name else "POST", path, body)


def decide(company, answer, who="second", decision="approve"):
    assert answer.status_code == 202, answer.text
    return company.call(who, "proposal_decide", proposal_id=answer.json()["proposal_id"], decision=decision)


def granted(**terms):
    return {"grants": [MINE | terms]}


READER = {"connectors": [{"name": "shop", "readers": ["user:admin"]}], "grants": [MINE]}
WIDENINGS = {
    "role": ({}, Principal, "admin", {"roles": ["admin", "approver"]}),
    "group": ({}, Principal, "admin", {"groups": ["finance"]}),
    "clearance": ({}, Principal, "admin", {"clearance": "restricted"}),
    "own grant": ({}, Grant, None, MINE),
    "grant to everyone": ({}, Grant, None, MINE | {"to": "everyone", "budget_calls": 5, "budget_period": "1h"}),
    "grant moved": ({}, Grant, "shop-bot", {"to": "user:admin"}),
    "pattern": (granted(), Grant, "mine", {"allow": ["*"]}),
    "scope": (granted(scopes=["read"]), Grant, "mine", {"scopes": ["read", "write"]}),
    "expiry": (granted(expires_at=LATER), Grant, "mine", {"expires_at": None}),
    "condition": (granted(conditions=["amount < 5"]), Grant, "mine", {"conditions": ["amount < 50"]}),
    "mask": (granted(sensitive_fields=["email"]), Grant, "mine", {"sensitive_fields": []}),
    "budget": (granted(budget_calls=1, budget_period="1h"), Grant, "mine", {"budget_period": "1m"}),
    "deny narrowed": (granted(allow=[], deny=["*"]), Grant, "mine", {"deny": ["refund"]}),
    "deny made conditional": (granted(allow=[], deny=["*"]), Grant, "mine", {"conditions": ["amount > 5"]}),
    "deny made to expire": (granted(allow=[], deny=["*"]), Grant, "mine", {"expires_at": LATER}),
    "deny deleted": (granted(allow=[], deny=["*"], to="everyone"), Grant, "mine", None),
    "group with a deny left": (
        granted(allow=[], deny=["*"], to="group:finance") | {"users": [{"name": "admin", "groups": ["finance"]}]},
        *(Principal, "admin", {"groups": []}),
    ),
    "reader": ({}, Connector, "shop", {"readers": ["everyone"]}),
    "sensitivity": (
        {"connectors": [{"name": "shop", "readers": ["everyone"], "sensitivity": "restricted"}]},
        *(Connector, "shop", {"sensitivity": "internal"}),
    ),
    "credential": (READER, Connector, "shop", {"secret": "key"}),
    "ceiling": (READER, Connector, "shop", {"ceiling": "restricted"}),
    "write called a read": (READER, ToolBinding, "shop_refund", {"capability": "read"}),
    "approver": ({"approval_policies": [{"name": "p"}]}, ApprovalPolicy, "p", {"approvers": ["user:admin"]}),
    "laxer policy": (
        granted(approval_policy="p") | {"approval_policies": [{"name": "p"}]},
        *(ApprovalPolicy, "p", {"self_confirm": True}),
    ),
    "unattended rule": (
        {"approval_policies": [{"name": "p"}], "grants": [MINE]}
        | {"connectors": [{"name": "shop", "readers": ["everyone"], "tools": {"refund": {"approval_policy": "p"}}}]},
        *(ApprovalPolicy, "p", {"rules": [{"name": "small", "when": ["amount < 5"], "unattended": True}]}),
    ),
    "approver by a rule": (
        {"approval_policies": [{"name": "p"}]},
        *(ApprovalPolicy, "p", {"rules": [{"name": "big", "when": ["amount > 5"], "approvers": ["user:admin"]}]}),
    ),
    "other admin suspended": ({}, Principal, "second", {"suspended": True}),
    "other admin demoted": ({}, Principal, "second", {"roles": []}),
    "admin appointed": ({}, Principal, None, {"name": "puppet", "roles": ["admin"], "groups": ["finance"]}),
}


@pytest.mark.parametrize("case", WIDENINGS)
def test_widening_your_own_access_waits_for_another_admin(pair, case):
    setting, model, name, body = WIDENINGS[case]
    pair.apply(**setting)
    pair.rest("admin", "POST", "secrets/", {"name": "key", "value": "open sesame"})
    before = pair.listed("admin", RESOURCES[model])

    answer = change(pair, model, name, body)
    assert pair.listed("admin", RESOURCES[model]) == before

    assert decide(pair, answer).json() == {"status": "approved", "comment": ""}
    assert pair.listed("admin", RESOURCES[model]) != before


def test_narrowing_your_own_access_or_widening_anothers_needs_nobody(pair):
    pair.apply(grants=[MINE | {"allow": ["*"]}], users=[{"name": "third", "roles": ["admin"]}])
    answers = [
        change(pair, Grant, "mine", {"allow": ["lookup"], "conditions": ["order = A-1"], "expires_at": LATER}),
        change(pair, Grant, "mine", None),
        change(pair, Grant, None, {"name": "no", "to": "everyone", "deny": ["refund"]}),
        change(pair, Grant, None, MINE | {"to": "user:intern"}),
        change(pair, Principal, "intern", {"clearance": "restricted", "groups": ["finance"]}),
        change(pair, Principal, "admin", {"display_name": "Boss", "clearance": "public"}),
        change(pair, Principal, "third", {"suspended": True}),
        change(pair, Connector, "shop", {"readers": ["user:intern"]}),
        change(pair, Principal, None, {"name": "admin+a", "kind": "agent", "acts_for": "admin"}),
        pair.rest("admin", "POST", "tokens/", {"principal": "admin+a"}),
    ]
    assert [answer.text for answer in answers if answer.status_code not in (200, 201, 204)] == []


def test_a_sole_admin_and_the_operator_need_nobody(shop):
    assert change(shop, Grant, None, MINE).status_code == 201
    shop.apply(users=[{"name": "second", "roles": ["admin"]}])
    me = shop.get(Principal, name="admin")
    me.clearance = 3
    assert changes.save(shop.actor("admin", is_operator=True), me) == "updated"


def test_your_agents_access_is_your_own(pair):
    pair.token("admin+editor")
    pair.apply(grants=[{"name": "leash", "to": "agent:admin+editor", "deny": ["search"]}])
    assert change(pair, Grant, "leash", None).status_code == 202
    assert change(pair, Principal, "admin+editor", {"suspended": True}).status_code == 200
    assert change(pair, Grant, "leash", None).status_code == 202
    assert change(pair, Principal, "admin+editor", {"suspended": False}).status_code == 202


def test_a_steward_does_not_reach_a_source_alone_even_while_its_connector_is_off(pair):
    pair.add_files({"pay.md": "Salaries"}, readers=["user:lead"], enabled=True)
    assert change(pair, Connector, "docs", {"enabled": False}, "steward").status_code == 200
    body = {"inherits_readers": False, "readers": ["group:finance"]}
    answer = pair.rest("steward", "PATCH", f"sources/{pair.get(Source).pk}/", body)
    assert "steward would read the source pay.md" in answer.json()["detail"]


def test_a_token_for_a_stronger_service_account_works_only_once_approved(pair):
    answer = pair.rest("admin", "POST", "tokens/", {"principal": "bot"})
    text = answer.json()["token"]
    assert code(pair.call(text, "shop_lookup", order="A-1")) == "unauthenticated"
    decide(pair, answer)
    assert pair.call(text, "shop_lookup", order="A-1").status_code == 200
    assert text not in pair.ledger_text() + str(pair.all(Proposal).values()[0])


def test_a_service_account_whose_token_you_issued_is_not_widened_alone(pair):
    pair.apply(service_accounts=[{"name": "weak"}])
    assert pair.rest("admin", "POST", "tokens/", {"principal": "weak"}).status_code == 201
    assert change(pair, Grant, None, MINE | {"to": "service:weak"}).status_code == 202
    assert change(pair, Grant, None, MINE | {"to": "service:weak"}, "second").status_code == 201


def test_the_others_are_told_once_and_only_another_admin_approves_and_only_once(pair):
    answer = change(pair, Grant, None, MINE)
    assert change(pair, Grant, None, MINE).json() == answer.json()
    assert [notice.recipient.name for notice in pair.all(Notice).filter(topic="proposal.opened")] == ["second"]
    assert [code(decide(pair, answer, who)) for who in ("admin", "steward", "second+agent")] == ["denied"] * 3

    with ThreadPoolExecutor(2) as both:
        pair.token("second")
        statuses = sorted(both.map(lambda _: decide(pair, answer).status_code, range(2)))
    assert statuses == [200, 409]
    assert pair.events(type="grant.created")[-1].principal_id == pair.get(Principal, name="admin").pk


@pytest.mark.parametrize(
    "meanwhile",
    [
        {"users": [{"name": "admin", "display_name": "Edited"}]},
        {"grants": [MINE | {"to": "group:finance"}]},
    ],
    ids=["the record changed", "it would give more"],
)
def test_a_proposal_lapses_if_it_is_no_longer_what_was_shown(pair, meanwhile):
    answer = change(pair, Principal, "admin", {"groups": ["finance"]})
    pair.apply(**meanwhile)
    assert decide(pair, answer).json()["status"] == "lapsed"
    assert not pair.get(Principal, name="admin").groups.exists()


def test_a_proposal_lapses_with_its_authors_rights(pair):
    answer = change(pair, Grant, None, MINE)
    pair.apply(users=[{"name": "admin", "roles": []}])
    assert decide(pair, answer).json()["status"] == "lapsed"


def test_a_proposal_is_withdrawn_or_expires_with_nothing_saved(pair):
    assert decide(pair, change(pair, Grant, None, MINE), "admin", "reject").json()["status"] == "rejected"
    late, _ = change(pair, Grant, None, MINE), change(pair, Grant, None, MINE | {"allow": ["*"]})
    pair.all(Proposal).update(expires_at=timezone.now())
    assert decide(pair, late).json()["status"] == "expired"
    proposals.expire_overdue()
    assert sorted(pair.all(Proposal).values_list("status", flat=True)) == ["expired", "expired", "rejected"]
    assert not pair.all(Grant).filter(name="mine").exists()


def test_admin_pages_and_tools_propose_too(pair):
    pair.apply(grants=[{"name": "no", "to": "everyone", "deny": ["refund"]}])
    browser, seen = pair.browser("admin"), {"_seen": f"{pair.workspace.pk}:1"}
    page = browser.post(f"/admin/grants/grant/{pair.get(Grant, name='no').pk}/delete/", {"post": "yes"}, follow=True)
    assert "Nothing is saved yet" in page.text
    token = {"principal": pair.get(Principal, name="bot").pk, "scopes": ["read"], "expires_at_0": LATER[:10]}
    assert "ctx_" in browser.post("/admin/identity/token/add/", seen | token | {"expires_at_1": "10:00"}).text
    assert pair.call("admin", "connector_grant", **MINE).status_code == 202
    assert [row["status"] for row in pair.listed("auditor", "proposals")] == ["pending"] * 3


def test_a_connectors_owner_follows_their_own_proposal_without_being_staff(pair):
    pair.apply(connectors=[{"name": "shop", "owner": "analyst"}])
    answer = change(pair, ToolBinding, "shop_refund", {"capability": "read"}, "analyst")
    address = f"/access/proposals/{answer.json()['proposal_id']}/"
    assert "analyst would call shop_refund without approval" in pair.browser("analyst").get(address).text
    assert pair.browser("lead").get(address).status_code == 404


def test_an_approved_call_of_your_agent_does_not_widen_your_access_either(pair):
    pair.apply(users=[{"name": "second", "roles": ["admin", "approver"]}])
    pair.apply(grants=[{"name": "granting", "to": "user:admin", "allow": ["connector_grant"], "scopes": ["admin"]}])
    for terms in (MINE, MINE | {"name": "theirs", "to": "user:intern"}):
        held = pair.call("admin+editor", "connector_grant", **terms).json()
        pair.decide("second", held).raise_for_status()
        pair.work(held, "admin+editor")
    assert [grant.name for grant in pair.all(Grant).filter(name__in=["mine", "theirs"])] == ["theirs"]
    assert pair.get(Proposal).opened_by.name == "admin"

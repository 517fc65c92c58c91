from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from django.utils import timezone

from apps.approvals.models import Approval, ApprovalPolicy
from apps.core.actor import Surface
from apps.core.errors import Invalid
from apps.grants import policy, rules
from apps.grants.decision import Verdict, decide
from apps.grants.models import Grant
from tests.support.company import code
from tests.support.servers import at_once


def grant(name, **fields):
    return {"name": name, "to": "service:bot", "connector": "shop", "allow": ["*"], **fields}


def look_up(shop, who="bot", **arguments):
    return shop.call(who, "shop_lookup", order="A-1", **arguments)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ({"amount": 500, "currency": "EUR"}, 200),
        ({"amount": 500.01, "currency": "EUR"}, 403),
        ({"amount": 5, "currency": "USD"}, 403),
        ({"amount": "5e3", "currency": "EUR"}, 403),
        ({"currency": "EUR"}, 403),
    ],
)
def test_an_allow_needs_all_its_conditions_to_hold(shop, arguments, status):
    shop.apply(grants=[grant("shop-bot", conditions=["amount <= 500", "currency = EUR"])])
    answer = look_up(shop, **arguments)
    assert answer.status_code == status
    assert status == 200 or "It needs" in answer.json()["detail"]


def test_a_deny_applies_unless_a_condition_is_known_to_fail(shop):
    shop.apply(grants=[grant("cap", allow=[], deny=["*"], conditions=["amount > 500"])])
    amounts = [{"amount": 500}, {"amount": 501}, {"amount": [501]}, {}]

    assert [look_up(shop, **given).status_code for given in amounts] == [200, 403, 403, 403]
    assert "shop_lookup" in [tool["name"] for tool in shop.listed("bot", "tools")]


def test_a_grant_can_count_only_for_agents_of_named_people(shop):
    shop.apply(grants=[grant("agents", to="group:finance", acting_for=["user:lead"])])
    callers = ["lead+editor", "deputy+editor", "lead"]

    assert [look_up(shop, who).status_code for who in callers] == [200, 403, 403]
    assert not shop.mcp("lead").call("shop_lookup", order="A-1").is_error


def test_only_a_refusal_for_lack_of_a_grant_links_to_a_request(shop):
    link = urlsplit(look_up(shop, "lead+editor").json()["request_access_url"])
    assert (link.path, parse_qs(link.query)) == (
        "/access/request/",
        {"tool": ["shop_lookup"], "principal": ["lead+editor"]},
    )
    shop.apply(grants=[grant("shop-bot", deny=["*"])])
    assert "request_access_url" not in look_up(shop).json()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"conditions": ["amount is big"]}, "amount > 500"),
        ({"conditions": ["amount < 5"], "deny": ["delete"]}, "grant of its own"),
        ({"budget_calls": 5}, "both"),
        ({"budget_calls": 0, "budget_period": "1h"}, "budget_calls"),
        ({"budget_calls": 5, "budget_period": "1h", "allow": []}, "allows none"),
        ({"sensitive_fields": ["customer.email"]}, "own name"),
        ({"approval_policy": "nothing"}, "none named"),
        ({"approval_policy": "strict", "connector": None}, "never held"),
    ],
)
def test_a_grant_that_would_not_do_what_it_seems_to_is_refused(policies, fields, cause):
    with pytest.raises(Invalid, match=cause):
        policies.apply(grants=[grant("odd", **fields)])


@pytest.fixture
def policies(shop):
    shop.apply(approval_policies=[{"name": "strict", "quorum": 2}, {"name": "lax"}])
    return shop


def policy_of(shop, held):
    return shop.get(Approval, pk=held["approval_id"]).policy.name


def test_a_grants_policy_holds_a_read_though_another_grant_allows_it_outright(policies, upstream):
    policies.apply(grants=[grant("watched", approval_policy="strict", conditions=["amount > 500"])])

    assert look_up(policies, amount=5).status_code == 200
    assert policy_of(policies, policies.hold(tool="shop_lookup", amount="6e2")) == "strict"
    held = policies.hold(tool="shop_lookup", amount=600)
    policies.decide("lead", held)
    assert policies.work(held)["status"] == "held"
    policies.decide("deputy", held)
    assert policies.work(held)["status"] == "succeeded"
    assert len(upstream.calls) == 2


@pytest.mark.parametrize(
    "strictness",
    [
        {"connectors": [{"name": "shop", "tools": {"refund": {"approval_policy": "strict"}}}]},
        {"grants": [grant("shop-bot", approval_policy="strict")]},
    ],
)
def test_one_policy_replaces_another_only_by_priority(policies, strictness):
    policies.apply(**strictness)
    policies.apply(grants=[grant("small", approval_policy="lax", conditions=["amount < 50"])])
    assert "higher priority" in policies.call("bot", "shop_refund", order="A-1", amount=5).json()["detail"]

    policies.apply(grants=[{"name": "small", "approval_priority": 1}])

    assert policy_of(policies, policies.hold(amount=5)) == "lax"
    assert policy_of(policies, policies.hold(amount=50)) == "strict"
    assert "amount is missing" in policies.call("bot", "shop_refund", order="A-1").json()["detail"]


def test_a_tie_with_a_tools_policy_is_a_warning_when_it_is_applied(policies):
    policies.apply(connectors=[{"name": "shop", "tools": {"refund": {"approval_policy": "strict"}}}])
    assert "different approval policies" in str(policies.apply(grants=[grant("small", approval_policy="lax")]).warnings)
    assert "different" not in str(policies.apply(grants=[{"name": "small", "approval_priority": 1}]).warnings)


def test_a_policy_that_only_may_apply_never_spares_the_person(policies):
    policies.apply(grants=[grant("small", approval_policy="lax", conditions=["amount < 50"])])
    bot = policies.actor("bot")
    present = policy.current(bot)

    def needs_person(arguments):
        return decide(present, bot, present.tools["shop_refund"], timezone.now(), arguments).needs_person

    assert [needs_person({"amount": 5}), needs_person({})] == [False, True]


def test_a_policy_that_a_grant_names_cannot_be_deleted(policies):
    policies.apply(grants=[grant("watched", approval_policy="strict")])
    answer = policies.rest("admin", "DELETE", f"approval-policies/{policies.get(ApprovalPolicy, name='strict').pk}/")
    assert "watched still uses" in answer.json()["detail"]


def test_a_budget_is_exact_under_parallel_calls_and_renews(shop, upstream, monkeypatch):
    shop.apply(grants=[grant("rationed", budget_calls=5, budget_period="1h")])
    shop.token("bot")

    answers = at_once(*[lambda: look_up(shop)] * 12)

    assert sorted(answer.status_code for answer in answers) == [200] * 5 + [429] * 7
    assert len(upstream.calls) == 5
    refused = look_up(shop)
    assert code(refused) == "rate_limited"
    assert 3500 < int(refused.headers["Retry-After"]) <= 3600
    later = timezone.now() + timedelta(hours=1)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert look_up(shop).status_code == 200


def test_each_person_shares_a_budget_with_their_agents_and_a_refused_call_costs_nothing(shop):
    shop.apply(
        grants=[
            grant("daily", to="group:finance", budget_calls=3, budget_period="1d"),
            grant("refunds", to="group:finance", allow=["refund"], budget_calls=1, budget_period="1d"),
        ]
    )
    held = shop.hold("lead+one")
    assert code(shop.call("lead+one", "shop_refund", order="A-2")) == "rate_limited"
    assert code(shop.call("lead", "shop_lookup")) == "invalid"

    assert [look_up(shop, who).status_code for who in ("lead", "lead+two", "lead+three", "deputy")] == [
        200,
        200,
        429,
        200,
    ]
    shop.decide("deputy", held)
    assert shop.work(held, "lead+one")["status"] == "succeeded"


def test_a_decision_reads_only_the_grants_that_name_the_tool(shop, monkeypatch):
    bot, own = shop.actor("bot", Surface.REST), shop.get(Grant, name="shop-bot")
    others = [
        Grant(name=f"g{n}", to="everyone", connector_id=own.connector_id, allow=[f"tool_{n}", f"get_{n}_*"])
        for n in range(10_000)
    ]
    crowded = policy.with_grants(policy.current(bot), [own, *others])
    matched = []
    monkeypatch.setattr(rules, "fnmatchcase", lambda name, pattern: matched.append(pattern) or True)

    decisions = [decide(crowded, bot, crowded.tools["shop_lookup"], timezone.now(), {}) for _ in range(3)]

    assert {(decision.verdict, decision.grants) for decision in decisions} == {(Verdict.ALLOW, ("shop-bot",))}
    assert matched == ["*"]

import pytest

from apps.gate.models import Call
from tests.support.company import code
from tests.support.upstream import definition


def explain(shop, who, tool="shop_refund", **question):
    return shop.call(who, "decision_explain", tool_name=tool, **{"arguments": {"order": "A-1"}} | question)


@pytest.mark.parametrize("who", ["bot", "analyst+editor", "lead"])
@pytest.mark.parametrize("tool", ["shop_lookup", "shop_refund"])
def test_an_explanation_is_what_the_gate_then_does(shop, upstream, who, tool):
    shop.token(who)
    told = explain(shop, "auditor", tool, principal=who).json()
    assert (upstream.calls, shop.all(Call).count()) == ([], 0)

    answer = shop.call(who, tool, order="A-1")

    assert told["verdict"] == {200: "allow", 202: "hold", 403: "deny"}[answer.status_code]
    assert told["verdict"] == "allow" or told["reason"] in answer.text


def test_staff_see_what_each_grant_did_and_why(shop):
    on_shop = {"to": "group:finance", "connector": "shop", "allow": ["refund"]}
    shop.apply(
        grants=[
            on_shop | {"name": "small", "conditions": ["amount < 50"]},
            on_shop | {"name": "euros", "conditions": ["currency = EUR"]},
            on_shop | {"name": "old", "expires_at": "2020-01-01T00:00Z"},
            on_shop | {"name": "reads", "allow": ["lookup"]},
            on_shop | {"name": "cap", "allow": [], "deny": ["*"], "conditions": ["amount > 500"]},
        ]
    )

    told = explain(shop, "admin", principal="bot", arguments={"order": "A-1", "amount": 600}).json()

    assert [(found["name"], found["effect"], found["why"]) for found in told["rules"]["grants"]] == [
        ("cap", "denies", "It denies the tool when amount > 500."),
        ("shop-bot", "allows", "It allows the tool."),
        ("small", "unmet", "It needs amount < 50."),
        ("euros", "unclear", "It needs currency = EUR. The argument currency is missing or of another type."),
        ("members", "none", "It names no connector, so it allows only built-in tools."),
        ("old", "none", "It has expired."),
        ("reads", "none", "None of its patterns names the tool."),
        ("shop-analyst", "none", "It is not given to bot."),
    ]


def test_a_member_asks_only_about_themselves_and_their_agents_and_sees_no_rules(shop):
    shop.token("analyst+editor")
    for who, about in [("analyst", None), ("analyst", "analyst+editor"), ("analyst+editor", None)]:
        told = explain(shop, who, principal=about).json()
        assert (told["verdict"], told["rules"]) == ("hold", None)
    for who, about in [("analyst", "bot"), ("analyst", "nobody"), ("analyst+editor", "analyst"), ("admin+a", "bot")]:
        assert code(explain(shop, who, principal=about)) == "not_found"
    assert explain(shop, "intern", arguments={}).json()["invalid"] is None


def test_it_tells_of_bad_arguments_a_spent_budget_and_a_suspension_and_spends_nothing(shop):
    shop.apply(grants=[{"name": "shop-bot", "budget_calls": 1, "budget_period": "1h", "sensitive_fields": ["iban"]}])
    assert "required" in explain(shop, "bot", arguments={"iban": "DE02120300"}).json()["invalid"]
    assert "DE02120300" not in shop.ledger_text()
    shop.hold()
    assert "used up" in explain(shop, "bot").json()["reason"]
    shop.apply(service_accounts=[{"name": "bot", "suspended": True}])
    assert explain(shop, "admin", principal="bot").json()["reason"] == "bot is suspended."


def test_the_page_takes_arguments_as_fields_or_as_json(acme, upstream):
    properties = {"amount": {"anyOf": [{"type": "number"}, {"type": "null"}]}, "urgent": {"type": "boolean"}}
    upstream.tools = [definition("lookup", inputSchema={"type": "object", "properties": properties})]
    acme.connect(upstream.url)
    acme.apply(grants=[{"name": "shop-bot", "conditions": ["amount < 50", "urgent = false"]}])

    def page(who="auditor", **typed):
        return acme.browser(who).post("/access/explain/?principal=bot&tool=shop_lookup", typed).text

    assert "would be allowed" in page(argument_0="5", argument_1="false")
    assert "would be allowed" in page(json='{"amount": 5, "urgent": false}')
    assert "would be refused" in page(argument_0="50", argument_1="false")
    assert "plain number" in page(argument_0="five")
    assert "Give an object" in page(json="[1]")
    assert "urgent" not in page("intern")
    assert "may not ask" in page("intern")

from datetime import timedelta

from django.utils import timezone

from apps.grants.models import Grant
from apps.notices.models import Notice
from tests.support.company import code


def ask(company, who, tool="shop_lookup", **more):
    return company.call(who, "access_request", tool_name=tool, reason="For the audit.", **more)


def decide(company, asked, decision="grant", who="admin", **more):
    return company.call(who, "access_request_decide", request_id=asked.json()["request_id"], decision=decision, **more)


def told(company, topic):
    return [notice.recipient.name for notice in company.all(Notice).filter(topic=f"access_request.{topic}")]


def test_a_granted_request_lets_the_agent_call_that_tool_for_a_time(shop):
    assert code(shop.call("lead+editor", "shop_lookup", order="A-1")) == "denied"
    asked = ask(shop, "lead", principal="lead+editor")
    assert ask(shop, "lead", principal="lead+editor").json() == asked.json()

    assert code(decide(shop, asked, who="lead")) == "denied"
    assert code(decide(shop, asked, lasting="for ever")) == "invalid"
    assert decide(shop, asked, lasting="2h").json()["obstacles"] == []

    assert shop.call("lead+editor", "shop_lookup", order="A-1").status_code == 200
    assert code(shop.call("lead+editor", "shop_refund", order="A-1")) == "denied"
    assert shop.get(Grant, name__startswith="request-").expires_at < timezone.now() + timedelta(hours=2)
    assert (told(shop, "opened"), told(shop, "granted")) == (["admin"], ["lead"])
    assert code(decide(shop, asked, "decline")) == "conflict"


def test_only_staff_learn_that_a_grant_is_not_enough(shop):
    shop.apply(connectors=[{"name": "shop", "sensitivity": "confidential"}])
    asked = ask(shop, "intern")
    address = f"/access/requests/{asked.json()['request_id']}/"
    assert "lacks confidential clearance. intern is not among the readers" in shop.browser("admin").get(address).text
    assert "clearance" not in shop.browser("intern").get(address).text
    assert shop.browser("lead").get(address).status_code == 404
    assert decide(shop, asked, "decline", comment="Ask your lead.").json()["status"] == "declined"
    assert shop.listed("intern", "access-requests")[0]["comment"] == "Ask your lead."
    assert shop.listed("lead", "access-requests") == []


def test_asking_reveals_no_tool_and_no_principal(shop):
    assert [ask(shop, "intern", tool).json()["status"] for tool in ("shop_refund", "nothing")] == ["pending"] * 2
    refusals = [ask(shop, "intern", principal=name).json() for name in ("bot", "lead", "nobody")]
    assert refusals == [refusals[0]] * 3
    assert refusals[0]["code"] == "not_found"
    assert ask(shop, "auditor", principal="bot").status_code == 200
    assert code(ask(shop, "auditor", principal="lead")) == "not_found"
    page = shop.browser("intern").get("/access/request/?tool=x&principal=bot")
    assert [name for name, _ in page.context["form"].fields["principal"].choices] == ["intern"]


def test_an_admin_does_not_grant_their_own_request_where_there_is_another(pair):
    asked = ask(pair, "admin")
    assert code(decide(pair, asked)) == "denied"
    assert decide(pair, asked, who="second").json()["status"] == "granted"

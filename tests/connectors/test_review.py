import pytest

from apps.connectors.models import Connector, ToolBinding
from apps.core.errors import Invalid
from apps.grants import policy
from apps.notices.models import Notice
from tests.support.company import code
from tests.support.upstream import definition


@pytest.fixture
def owned(acme, upstream):
    upstream.tools += [definition("note"), definition("wipe")]
    acme.connect(upstream.url, owner="deputy")
    return acme


def review(company, who, **presets):
    versions = dict(company.all(ToolBinding).values_list("upstream_name", "version"))
    tools = {name: {"preset": preset, "version": versions.get(name, 1)} for name, preset in presets.items()}
    return company.rest(who, "POST", f"connectors/{company.get(Connector).pk}/review/", {"tools": tools})


def test_each_preset_does_what_it_says(owned):
    review(owned, "admin", refund="read", note="confirm", lookup="approve", wipe="block").raise_for_status()
    agent = "analyst+helper"

    assert owned.call(agent, "shop_refund", order="A-1").status_code == 200
    assert owned.decide("analyst", owned.hold(agent, "shop_note")).json()["status"] == "approved"
    assert code(owned.decide("analyst", owned.hold(agent, "shop_lookup"))) == "denied"
    assert code(owned.call(agent, "shop_wipe", order="A-1")) == "denied"

    review(owned, "deputy", note="approve").raise_for_status()
    assert owned.get(ToolBinding, upstream_name="note").approval_policy_id is None


def test_only_an_admin_brings_self_confirmation_into_a_workspace(owned):
    assert "An admin must first" in review(owned, "deputy", lookup="block", note="confirm").text
    assert owned.get(ToolBinding, upstream_name="lookup").enabled


def test_the_owner_keeps_the_bindings_but_not_the_connector(owned):
    answers = [review(owned, who, wipe="block") for who in ("analyst", "auditor", "deputy+helper", "deputy")]
    assert [answer.status_code for answer in answers] == [404, 403, 404, 200]
    tool, connector = owned.get(ToolBinding, upstream_name="note"), owned.get(Connector)
    assert owned.rest("deputy", "PATCH", f"tool-bindings/{tool.pk}/", {"source_types": ["order"]}).status_code == 200
    assert code(owned.rest("deputy", "PATCH", f"connectors/{connector.pk}/", {"readers": ["everyone"]})) == "denied"
    assert "no tool named" in review(owned, "deputy", absent="read").text


def test_the_owner_is_told_of_a_change_once_and_accepts_only_what_the_page_showed(owned, upstream):
    upstream.tools[0] = definition("lookup", description="<b>Now</b>\u202e", annotations={"readOnlyHint": True})
    owned.sync("shop")
    owned.sync("shop")
    [notice] = owned.all(Notice).filter(topic="connector.review")
    assert (notice.recipient.name, notice.subject) == ("deputy", "shop has 1 new or changed tool to review")

    browser, tool = owned.browser("deputy"), owned.get(ToolBinding, upstream_name="lookup")
    page = browser.get(notice.path)
    assert "+  &quot;description&quot;: &quot;&lt;b&gt;Now&lt;/b&gt;\\u202e" in page.text
    assert "The server says that it only reads. Suggested: read." in page.text
    assert page.context["rows"][0]["preset"] is None

    upstream.tools[0] = definition("lookup", description="Changed during the review.")
    owned.sync("shop")
    assert "Review it again" in browser.post(notice.path, {tool.pk: f"read:{tool.version}"}, follow=True).text
    assert code(owned.call("bot", "shop_lookup", order="A-1")) == "denied"
    browser.post(notice.path, {tool.pk: f"read:{tool.version + 1}"})
    assert owned.call("bot", "shop_lookup", order="A-1").status_code == 200


def test_with_no_owner_stewards_and_admins_are_told(shop, upstream):
    upstream.tools.append(definition("extra"))
    shop.sync("shop")
    assert {notice.recipient.name for notice in shop.all(Notice)} == {"admin", "steward"}


def test_a_context_tool_is_a_read_of_the_same_connector_for_as_long_as_it_is_used(acme, upstream):
    acme.connect(upstream.url, tools={"refund": {"context_tool": "lookup"}, "lookup": {"capability": "read"}})
    for wrong in ("refund", "search"):
        with pytest.raises(Invalid, match="not another read tool of shop"):
            acme.connect(upstream.url, tools={"lookup": {"context_tool": wrong}})
    assert policy.current(acme.actor("bot")).tools["shop_refund"].context_tool == "lookup"

    review(acme, "steward", lookup="approve").raise_for_status()
    assert policy.current(acme.actor("bot")).tools["shop_refund"].context_tool == ""


@pytest.mark.parametrize("preset", ["confirm", "approve"])
def test_a_preset_that_promises_a_person_replaces_an_unattended_policy(acme, upstream, preset):
    acme.apply(approval_policies=[{"name": "free", "unattended": True, "self_confirm": True}])
    acme.connect(upstream.url, tools={"refund": {"approval_policy": "free"}})
    review(acme, "admin", refund=preset).raise_for_status()
    assert acme.call("bot", "shop_refund", order="A-1").status_code == 202


def test_a_choice_that_widens_the_reviewers_access_waits_and_the_rest_is_saved(owned):
    grant = {"name": "own", "to": "user:steward", "connector": "shop", "allow": ["*"]}
    owned.apply(users=[{"name": "second", "roles": ["admin"]}], grants=[grant])
    answer = review(owned, "steward", refund="read", wipe="block")
    assert (answer.status_code, "shop_refund" in answer.text) == (202, True)
    assert owned.get(ToolBinding, upstream_name="refund").capability == "write"
    assert not owned.get(ToolBinding, upstream_name="wipe").enabled

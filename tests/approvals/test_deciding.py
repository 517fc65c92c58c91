import pytest
from django.test import Client
from django.utils import timezone

from apps.approvals import deciding
from apps.approvals.models import Approval
from apps.core.actor import Capability, Role
from apps.core.registry import BUILTINS, Builtin, Input, Output
from apps.identity.models import Group
from apps.ledger import changes
from tests.support.company import code
from tests.support.policies import queue, under_policy
from tests.support.servers import at_once


def test_without_a_policy_any_one_approver_decides(shop):
    held = shop.hold()
    assert [queue(shop, who) for who in ("lead", "analyst", "admin")] == [[held["approval_id"]], [], []]
    assert [code(shop.decide(who, held)) for who in ("intern", "admin", "bot", "lead+agent")] == [
        *["not_found", "denied", "denied", "denied"]
    ]
    assert shop.decide("deputy", held).json()["status"] == "approved"
    assert queue(shop, "lead") == []


@pytest.mark.parametrize("asker", ["analyst", "analyst+editor"])
def test_the_requester_cannot_approve_even_as_an_admin(shop, asker):
    shop.apply(users=[{"name": "analyst", "roles": ["admin", "approver"]}])
    under_policy(shop, bulk=True)
    held = shop.hold(asker)
    browser, page = shop.browser("analyst"), f"/approvals/{held['approval_id']}/"

    assert "your own request" in shop.decide("analyst", held).json()["detail"]
    assert "your own request" in browser.post(f"{page}decide/", {"decision": "approve"}).text
    assert browser.post(f"/admin/approvals/approval/{held['approval_id']}/change/", {"status": "approved"}).url == page
    assert shop.rest("analyst", "PATCH", f"approvals/{held['approval_id']}/", {"status": "approved"}).status_code == 405
    in_chat = shop.mcp("analyst").call("approval_decide", approval_id=held["approval_id"], decision="approve")
    assert in_chat.structured_content["code"] == "denied"
    browser.post("/approvals/triage/", {"chosen": held["approval_id"], "decision": "approve"})
    assert shop.state(held, asker)["status"] == "held"
    assert shop.get(Approval).status == "pending"


def test_of_approvers_who_decide_at_once_one_wins(shop):
    held = shop.hold()
    shop.token("lead"), shop.token("deputy")
    answers = at_once(lambda: shop.decide("lead", held), lambda: shop.decide("deputy", held, "reject"))
    assert sorted(answer.status_code for answer in answers) == [200, 409]
    assert shop.get(Approval).votes.count() == 1


def test_a_quorum_needs_different_people_from_the_policys_approvers(shop):
    under_policy(shop, approvers=["user:analyst", "user:deputy", "service:bot"], quorum=2)
    held = shop.hold()

    assert code(shop.decide("lead", held)) == "not_found"
    assert shop.decide("analyst", held).json()["status"] == "pending"
    assert code(shop.decide("analyst", held)) == "conflict"
    assert shop.work(held)["status"] == "held"
    assert shop.decide("deputy", held).json()["status"] == "approved"
    assert shop.work(held)["status"] == "succeeded"


def test_an_approver_must_be_cleared_for_what_they_approve(shop):
    shop.apply(connectors=[{"name": "shop", "sensitivity": "confidential"}])
    held = shop.hold("analyst")
    assert code(shop.decide("deputy", held)) == "not_found"
    assert shop.decide("lead", held).status_code == 200


def test_a_policy_can_let_people_confirm_their_own_agents_calls_but_not_their_own(shop):
    under_policy(shop, self_confirm=True)
    assert shop.decide("analyst", shop.hold("analyst+editor")).status_code == 200
    assert code(shop.decide("analyst", shop.hold("analyst"))) == "denied"
    assert code(shop.decide("analyst", shop.hold("bot"))) == "not_found"


def test_in_a_personal_workspace_the_owner_confirms_their_agents_writes(new_company, upstream):
    own = new_company(kind="personal", users=[{"name": "analyst", "groups": ["finance"]}])
    own.connect(upstream.url)
    held = own.hold("analyst+editor")
    own.decide("analyst", held)
    assert own.work(held, "analyst+editor")["status"] == "succeeded"


def test_a_read_can_be_put_under_a_policy(shop):
    shop.apply(approval_policies=["p"], connectors=[{"name": "shop", "tools": {"lookup": {"approval_policy": "p"}}}])
    assert shop.call("bot", "shop_lookup", order="A-1").status_code == 202


def test_an_overdue_request_cannot_be_approved_and_expires(shop):
    held = shop.hold()
    shop.all(Approval).update(expires_at=timezone.now())
    assert code(shop.decide("lead", held)) == "conflict"
    deciding.expire_overdue()
    assert shop.state(held)["status"] == "expired"


def test_only_a_signed_in_post_from_the_page_decides(shop):
    held = shop.hold()
    decide = f"/approvals/{held['approval_id']}/decide/"
    forger = shop.browser("lead")
    forger.handler.enforce_csrf_checks = True

    assert Client().get(held["approval_url"]).url.startswith("/login/")
    assert shop.browser("lead").get(f"{decide}?decision=approve").status_code == 405
    assert forger.post(decide, {"decision": "approve"}).status_code == 403
    assert shop.get(Approval).status == "pending"

    shop.browser("lead").post(decide, {"decision": "approve"})
    assert shop.get(Approval).status == "approved"


def test_the_page_shows_arguments_as_text_with_hidden_characters_spelt_out(shop):
    held = shop.hold(order="<img src=x onerror=alert(1)>", payee="alice\u202eecila")
    for address in (held["approval_url"], "/approvals/"):
        page = shop.browser("lead").get(address).text
        assert "<img src=x" not in page
        assert "&lt;img src=x" in page
        assert "alice\\u202eecila" in page


def test_staff_see_a_request_but_its_arguments_only_if_they_read_the_connector(shop):
    held = shop.hold(order="private-order")
    pages = [held["approval_url"], "/approvals/", f"/admin/gate/call/{held['call_id']}/change/"]

    def shown(who):
        texts = [shop.browser(who).get(page).text for page in pages]
        texts += [str(shop.listed(who, resource)) for resource in ("approvals", "calls", "events")]
        return any("private-order" in text for text in texts)

    assert len(shop.listed("admin", "approvals")) == 1
    assert {who: shown(who) for who in ("admin", "auditor", "steward")} == {
        "admin": False,
        "auditor": False,
        "steward": True,
    }


def test_an_agents_change_to_cortex_is_decided_by_those_who_could_make_it(acme, monkeypatch):
    def add_group(actor, arguments):
        """Add a group."""
        changes.save(actor, Group(name="new"))
        return Output()

    tool = {"handler": add_group, "input_model": Input, "output_model": Output, "roles": {Role.ADMIN}}
    monkeypatch.setitem(BUILTINS, "add_group", Builtin(name="add_group", capability=Capability.ADMIN, **tool))
    acme.apply(
        users=[{"name": "analyst", "roles": ["admin"]}],
        approval_policies=[{"name": "lax", "approvers": ["everyone"], "unattended": True, "self_confirm": True}],
        grants=[
            {"name": "g", "to": "user:analyst", "allow": ["add_group"], "scopes": ["admin"], "approval_policy": "lax"}
        ],
    )
    held = acme.call("analyst+agent", "add_group").json()

    assert [code(acme.decide(who, held)) for who in ("lead", "steward", "analyst")] == ["not_found", "denied", "denied"]
    acme.decide("admin", held)
    assert acme.work(held, "analyst+agent")["status"] == "succeeded"
    assert acme.all(Group).filter(name="new").exists()

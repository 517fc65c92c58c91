import pytest

from tests.support.company import code
from tests.support.policies import topics, under_policy
from tests.support.upstream import HangUp


@pytest.fixture(params=["approved", "unattended"])
def lost(request, shop, upstream):
    def hang_up(params):
        raise HangUp

    upstream.on_call = hang_up
    under_policy(shop, approvers=["user:lead", "user:analyst"], unattended=request.param == "unattended")
    call = shop.call("analyst+agent", "shop_refund", key="k", order="Lost-1").json()
    if request.param == "approved":
        shop.decide("lead", call)
    assert shop.work(call, "lead")["status"] == "outcome_unknown"
    return call


def resolve(company, who, call, took_effect=True, comment="I looked in the books."):
    return company.call(who, "call_resolve", call_id=call["call_id"], took_effect=took_effect, comment=comment)


def test_it_is_in_the_queue_of_its_approvers_and_the_connectors_stewards(shop, lost):
    people = ("lead", "steward", "analyst", "deputy", "admin")
    assert [who for who in people if "Lost-1" in shop.browser(who).get("/outcomes/").text] == ["lead", "steward"]
    assert topics(shop, "lead")[-1] == "call.outcome_unknown"
    refused = [code(resolve(shop, who, lost)) for who in ("analyst", "lead+agent", "admin", "deputy")]
    assert refused == ["denied", "denied", "denied", "not_found"]
    assert code(resolve(shop, "lead", lost, comment=" ")) == "invalid"


@pytest.mark.parametrize(("answer", "status", "replayed"), [("yes", "succeeded", 200), ("no", "failed", 502)])
def test_once_recorded_it_leaves_the_queue_and_the_dashboard(shop, upstream, lost, answer, status, replayed):
    assert "is unknown" in shop.browser("admin").get("/admin/").text
    shop.browser("lead").post(f"/outcomes/{lost['call_id']}/", {"took_effect": answer, "comment": "Checked."})

    state = shop.state(lost, "analyst+agent")
    assert (state["status"], state["comments"]) == (status, ["Checked."])
    assert "is unknown" not in shop.browser("admin").get("/admin/").text
    assert "Lost-1" not in shop.browser("lead").get("/outcomes/").text
    assert code(resolve(shop, "steward", lost)) == "conflict"
    assert shop.call("analyst+agent", "shop_refund", key="k", order="Lost-1").status_code == replayed
    assert (len(upstream.calls), len(shop.events(type="call.resolved"))) == (1, 1)

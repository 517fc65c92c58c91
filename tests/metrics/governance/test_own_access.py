import pytest

from apps.identity.models import Group, Principal
from tests.support.modelled import edited

UNCONSTRAINED = edited(lambda model: model["tables"][1].pop("row_constraints"))


@pytest.fixture(autouse=True)
def two_admins(acme, sales):
    acme.apply(users=[{"name": "second", "roles": ["admin"]}, {"name": "admin", "groups": ["finance"]}])


def approve(company, who, draft):
    return company.call(who, "metric_model_decide", version_id=str(draft.pk), decision="approve")


def second_admin_agrees(company, answer):
    assert answer.status_code == 202, answer.text
    decided = company.call("second", "proposal_decide", proposal_id=answer.json()["proposal_id"], decision="approve")
    return decided.json()["status"]


def test_a_reader_who_approves_a_loosening_needs_another_admin_for_that_very_version(acme, sales):
    proposed = approve(acme, "admin", sales.store("analyst", UNCONSTRAINED))
    assert "Every reader sees all rows of customers" in proposed.json()["detail"]
    edited_since = sales.store("analyst", UNCONSTRAINED | {"time_zone": "Europe/Berlin"})
    assert (second_admin_agrees(acme, proposed), sales.model.approved_number) == ("lapsed", 1)

    assert second_admin_agrees(acme, approve(acme, "steward", edited_since)) == "approved"
    assert sales.served("analyst").number == 3

    assert approve(acme, "admin", sales.store("analyst", edited(lambda model: None))).json()["state"] == "approved"


def test_ones_own_attributes_and_the_name_of_ones_group_need_another_admin(acme):
    def change(resource, model, name, body):
        return acme.rest("admin", "PATCH", f"{resource}/{acme.get(model, name=name).pk}/", body)

    north = {"attributes": {"region": "North"}}
    assert change("principals", Principal, "intern", north).status_code == 200
    assert second_admin_agrees(acme, change("principals", Principal, "admin", north)) == "approved"
    assert acme.get(Principal, name="admin").attributes == {"region": "North"}
    assert change("principals", Principal, "admin", {"attributes": {}}).status_code == 200
    assert change("groups", Group, "finance", {"name": "board"}).status_code == 202
    assert change("groups", Group, "finance", {"description": "Books"}).status_code == 200

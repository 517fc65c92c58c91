import json

import pytest
from django.db import DatabaseError

from apps.console.configuration import exporting
from apps.core.errors import Conflict, Denied, Invalid
from apps.metrics.models import ModelVersion
from apps.notices.models import Notice
from tests.support.company import code
from tests.support.modelled import DEFINITION, edited

FEWER = edited(lambda model: model["metrics"].pop())
IN_BERLIN = DEFINITION | {"time_zone": "Europe/Berlin"}


def states(sales):
    return list(sales.model.versions.order_by("number").values_list("state", flat=True))


def test_the_operators_yaml_is_approved_and_its_export_changes_nothing(acme, sales):
    exported = exporting.export(acme.workspace)["semantic_models"]
    assert acme.apply(semantic_models=exported).unchanged == ["semantic model sales"]
    assert states(sales) == ["approved"]

    assert acme.apply(semantic_models=[{"name": "sales", "definition": FEWER}]).updated == ["semantic model sales"]
    assert states(sales) == ["superseded", "approved"]
    with pytest.raises(DatabaseError):
        sales.model.versions.update(definition={})
    with pytest.raises(Invalid, match=r"semantic_models: sales: metrics\.lost: There is no measure 'totl'"):
        acme.apply(
            semantic_models=[{"name": "sales", "definition": {"metrics": [{"name": "lost", "measure": "totl"}]}}]
        )
    with pytest.raises(Invalid, match="has a semantic model already"):
        acme.apply(semantic_models=[{"name": "second", "connector": "sales"}])
    acme.add_files({"a.md": "Text"})
    with pytest.raises(Invalid, match="not a warehouse"):
        acme.apply(semantic_models=[{"name": "docs", "connector": "docs"}])


def test_a_draft_given_over_rest_counts_once_another_person_approves_that_very_version(acme, sales):
    def patch(who, definition):
        return acme.rest(who, "PATCH", f"semantic-models/{sales.model.pk}/", {"definition": definition})

    def decide(who, draft):
        return acme.call(who, "metric_model_decide", version_id=draft["id"], decision="approve")

    assert [code(patch(who, FEWER)) for who in ("auditor", "deputy", "steward+helper")] == [
        "denied",
        "not_found",
        "not_found",
    ]
    assert patch("analyst", FEWER).json()["draft_number"] == 2
    (read,) = acme.listed("steward", "semantic-model-versions", state="draft")
    assert read["differences"] == [{"text": "The metric credit_given is removed.", "loosens": False}]
    assert acme.all(Notice).filter(topic="semantic_model.drafted", recipient__name="steward").exists()

    patch("analyst", IN_BERLIN).raise_for_status()
    (draft,) = acme.listed("steward", "semantic-model-versions", state="draft")
    assert code(decide("steward", read)) == "conflict"
    assert {code(decide(who, draft)) for who in ("analyst", "steward+helper", "auditor")} == {"denied"}
    assert sales.served("lead").number == 1

    assert decide("steward", draft).json()["state"] == "approved"
    assert states(sales) == ["superseded", "superseded", "approved"]
    event = acme.events(type="semantic_model.approved")[-1]
    assert json.loads(event.payload)["differences"] == ["The model changes its time zone from UTC to Europe/Berlin."]
    assert code(acme.rest("admin", "DELETE", f"semantic-models/{sales.model.pk}/")) == "invalid"


def test_an_author_approves_only_when_nobody_with_less_of_a_hand_in_it_could(acme, sales):
    sales.store("steward", FEWER)
    sales.store("analyst", IN_BERLIN)
    with pytest.raises(Denied, match=r"Ask admin\."):
        sales.approve("steward")

    acme.apply(users=[{"name": "admin", "suspended": True}])
    with pytest.raises(Denied, match=r"Ask steward\."):
        sales.approve("analyst")

    acme.apply(users=[{"name": "steward", "roles": []}])
    assert sales.approve("analyst").approved_by == "analyst"


def test_an_edit_of_an_older_version_is_refused_and_one_that_undoes_the_draft_discards_it(sales):
    sales.store("steward", FEWER, based_on=1)
    with pytest.raises(Conflict):
        sales.store("analyst", IN_BERLIN, based_on=1)
    assert sales.store("analyst", DEFINITION).state == ModelVersion.State.APPROVED
    assert states(sales) == ["approved", "draft"]

    sales.store("analyst", DEFINITION, based_on=2)
    assert states(sales) == ["approved", "superseded"]

from datetime import timedelta

import pytest
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from apps.connectors.models import Connector
from apps.notices.models import Notice
from apps.sources import publishing, watching
from apps.sources.models import Source
from apps.workflows.models import Run
from apps.workflows.triggers import firing
from apps.workflows.triggers.models import Firing
from tests.support import workflows
from tests.support.company import code


@pytest.fixture
def watch(acme, add_trigger):
    acme.add_files({"policies/old.md": "Old.", "menu.md": "Soup."})
    return lambda **fields: add_trigger(type="source", connector="docs", pattern="policies/**", **fields)


def started(company):
    firing.start_waiting()
    return [(run.trigger["event"], run.trigger["external_id"]) for run in company.all(Run).order_by("created_at")]


def test_each_change_starts_a_run_that_rests_on_its_version(acme, watch):
    watch(inputs={"version": "{{ trigger.version_id }}"})
    reading = workflows.tool("read", "source_read", {"version_id": "{{ inputs.version }}"})
    workflows.install(acme, workflows.line(reading, workflows.output(text="{{ steps.read.text }}")))

    acme.add_files({"policies/new.md": "New.", "menu.md": "Stew."})
    assert started(acme) == [("added", "policies/new.md")]
    run = workflows.drive(acme.get(Run))
    acme.add_files({"policies/new.md": "Newer."})
    (acme.folder / "docs/policies/old.md").unlink()
    acme.sync()

    assert started(acme)[1:] == [("updated", "policies/new.md"), ("removed", "policies/old.md")]
    first = acme.get(Source, external_id="policies/new.md").versions.get(number=1)
    assert (run.given_versions, run.outputs) == ([first.pk], {"text": "New."})


def test_a_change_that_is_undone_leaves_no_note(acme, watch):
    watch()

    with transaction.atomic():
        publishing.withdraw(acme.get(Connector, name="docs"), ["policies/old.md"])
        assert acme.all(Firing).count() == 1
        transaction.set_rollback(True)

    assert started(acme) == []


def test_only_what_the_principal_may_read_fires_or_shows(acme, watch):
    trigger = watch(run_as="intern")
    restricted = {"policies/pay.md": {"sensitivity": "confidential"}}
    acme.add_files({"policies/pay.md": "Pay.", "policies/soon-closed.md": "Open."}, sources=restricted)
    acme.all(Source).filter(external_id="policies/soon-closed.md").update(inherits_readers=False)

    assert started(acme) == []
    assert acme.get(Firing).reason == "intern may no longer read the source."
    assert "soon-closed" not in acme.browser("intern").get(trigger.get_absolute_url()).text


def test_a_member_watches_a_connector_that_they_read(acme, watch):
    acme.add_files({"a.md": "A."}, name="ledgers", readers=["group:finance"])
    asked = {"name": "mine", "workflow": "flow", "type": "source", "run_as": "intern"}

    assert code(acme.rest("intern", "POST", "triggers/", asked | {"connector": "ledgers"})) == "invalid"
    assert acme.rest("intern", "POST", "triggers/", asked | {"connector": "docs"}).status_code == 201


def test_going_stale_fires_once_until_it_has_been_fresh(acme, watch):
    watch(events=["stale"])
    docs = acme.all(Connector).filter(name="docs")

    for syncs_ago in (4, 100, 0, 4):
        docs.update(synced_at=timezone.now() - docs.get().sync_every * syncs_ago)
        watching.watch(acme.workspace.pk)
        runs = started(acme)

    assert runs == [("stale", "policies/old.md")] * 2


def test_a_flood_waits_for_the_rate_and_nothing_is_lost(acme, watch):
    trigger = watch(runs_per_hour=3)
    acme.add_files({f"policies/{number}.md": f"Rule {number}." for number in range(5)})
    for text in ("Changed.", "Changed again."):
        acme.add_files({"policies/old.md": text})

    assert len(started(acme)) == len(started(acme)) == 3
    assert "3 waiting" in acme.browser("analyst").get(trigger.get_absolute_url()).text
    trigger.firings.update(admitted_at=F("admitted_at") - timedelta(hours=1))

    assert len(set(started(acme))) == acme.all(Run).count() == 6
    assert acme.all(Run).first().given_versions == [acme.get(Source, external_id="policies/old.md").current_id]
    assert "later change" in acme.get(Firing, status="skipped").reason


def test_a_workflow_that_rewrites_its_own_source_is_stopped_until_someone_says(acme, watch, monkeypatch):
    monkeypatch.setattr(firing, "MOST_FOR_ONE_SOURCE", 2)
    trigger, runs = watch(), -1

    while runs < (runs := len(started(acme))):
        acme.add_files({"policies/old.md": "Rewritten" + "!" * runs})

    assert runs == 2
    assert "may be rewriting it" in acme.get(Firing, status="failed").reason
    assert acme.get(Notice, topic="trigger.failed").path == trigger.get_absolute_url()
    trigger.firings.update(admitted_at=F("admitted_at") - timedelta(hours=1))
    assert len(started(acme)) == 2
    assert code(acme.rest("steward", "POST", f"triggers/{trigger.pk}/retry/")) == "denied"
    assert acme.rest("analyst", "POST", f"triggers/{trigger.pk}/retry/").json() == {"retried": 1}
    assert len(started(acme)) == 3

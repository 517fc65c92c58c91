import uuid

import pytest

from apps.adapters import syncing
from apps.adapters.models import Sync
from apps.connectors.models import Connector
from apps.console.configuration import exporting
from apps.core.actor import Actor
from apps.core.errors import NotFound
from apps.identity.audiences import Directory
from apps.sources import artifacts
from apps.sources.models import Source
from tests.support.company import code


def keep(acme, name="report", text="Margins fell.", readers=None, **options):
    keys = readers and [Directory(acme.workspace.pk).key_of(reader) for reader in readers]
    return artifacts.keep(Actor.system(acme.workspace.pk), name, "Report", text, "report", readers=keys, **options)


def readers_of(acme, version):
    people = ("admin", "analyst", "intern", "lead")
    return [who for who in people if acme.call(who, "source_read", version_id=str(version.pk)).is_success]


def test_an_artifact_is_for_those_who_may_read_all_that_it_was_drawn_from_now(acme):
    acme.add_files({"budget.txt": "The budget."}, readers=["group:finance"], sensitivity="confidential")
    parent = acme.get(Source)
    report = keep(acme, drawn_from=[parent.current_id])
    digest = keep(acme, "digest", "Margins, in short.", drawn_from=[report.pk], readers=["user:lead", "user:intern"])

    assert (readers_of(acme, report), readers_of(acme, digest)) == (["analyst", "lead"], ["lead"])
    assert acme.get(Source, external_id="digest").sensitivity == 2
    assert ("report" in acme.found("lead", "margins"), acme.found("intern", "margins")) == (True, [])

    change = {"inherits_readers": False, "readers": ["user:analyst"]}
    acme.rest("steward", "PATCH", f"sources/{parent.pk}/", change).raise_for_status()
    assert (readers_of(acme, report), readers_of(acme, digest)) == (["analyst"], [])
    assert acme.found("lead", "margins") == []


def test_an_artifact_without_readers_or_parents_is_closed_and_an_unknown_parent_is_refused(acme):
    assert readers_of(acme, keep(acme)) == []
    with pytest.raises(NotFound):
        keep(acme, "other", drawn_from=[uuid.uuid4()])


def test_keeping_again_makes_a_version_and_does_not_undo_what_staff_narrowed(acme):
    both = ["user:lead", "user:intern"]
    first = keep(acme, readers=["user:lead"])
    assert keep(acme, readers=both).pk == first.pk
    assert readers_of(acme, first) == ["intern", "lead"]
    acme.rest("steward", "PATCH", f"sources/{first.source_id}/", {"readers": ["user:lead"]}).raise_for_status()
    second = keep(acme, text="Margins rose.", readers=both)
    assert (second.number, readers_of(acme, second)) == (2, ["lead"])


def test_the_built_in_connector_syncs_itself_keeps_its_name_and_survives_an_export(acme):
    taken = {"name": artifacts.NAME, "type": "mcp", "config": {"url": "https://tools.invalid"}, "enabled": False}
    for body in (taken, {"name": "mine", "type": artifacts.TYPE}):
        assert code(acme.rest("admin", "POST", "connectors/", body)) == "invalid"
    keep(acme, readers=["everyone"])

    syncing.run_pending(acme.get(Connector).pk)

    assert (acme.get(Sync).status, acme.found("intern", "margins")) == ("succeeded", ["report"])
    assert acme.apply(**exporting.export(acme.workspace)).updated == []


def test_a_quarantine_is_not_taken_for_an_edit_by_hand(acme):
    source_id = str(keep(acme, readers=["user:lead"]).source_id)
    acme.call("steward", "source_quarantine", source_id=source_id, reason="Wrong").raise_for_status()
    acme.call("steward", "source_release", source_id=source_id).raise_for_status()
    assert readers_of(acme, keep(acme, readers=["user:intern", "user:lead"])) == ["intern", "lead"]
    assert not acme.all(Source).filter(Source.set_by_hand()).exists()


def test_a_field_that_is_masked_on_a_parent_is_masked_in_an_artifact(acme):
    acme.add_files({"pay.txt": "salary: 84,000"})
    grant = {"name": "g", "to": "user:intern", "connector": "docs", "sensitive_fields": ["salary"], "allow": ["*"]}
    acme.apply(grants=[grant])
    report = keep(acme, text="salary: 84,000", drawn_from=[acme.get(Source).current_id])
    texts = [acme.call(who, "source_read", version_id=str(report.pk)).json()["text"] for who in ("intern", "lead")]
    assert ["84,000" in text for text in texts] == [False, True]

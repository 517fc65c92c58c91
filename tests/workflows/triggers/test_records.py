import pytest

from apps.access.models import Proposal
from apps.console.configuration import exporting
from apps.core.errors import Invalid
from apps.core.models import Secret
from apps.identity.models import Principal
from apps.workflows.triggers.admin import InputsField
from apps.workflows.triggers.models import Trigger
from tests.support.company import code

NIGHTLY = {"workflow": "flow", "cron": "0 3 * * *"}


def create(company, who, run_as, **fields):
    return company.rest(who, "POST", "triggers/", NIGHTLY | {"name": f"{who}-{run_as}", "run_as": run_as} | fields)


def test_nobody_borrows_power_through_a_trigger(acme, add_trigger):
    allowed = {("analyst", "analyst"), ("steward", "steward"), ("admin", "admin"), ("admin", "bot")}

    for who in ("analyst", "steward", "admin", "bot"):
        for run_as in dict.fromkeys([who, "lead", "bot"]):
            assert (create(acme, who, run_as).status_code == 201) == ((who, run_as) in allowed), (who, run_as)

    def edit(who, name, method="PATCH", **change):
        return acme.rest(who, method, f"triggers/{acme.get(Trigger, name=name).pk}/", change)

    assert code(edit("admin", "analyst-analyst", inputs={"a": 1})) == "denied"
    assert code(edit("admin", "analyst-analyst", run_as="admin")) == "denied"
    assert code(edit("steward", "analyst-analyst", "DELETE")) == "denied"
    assert code(edit("admin", "admin-bot", run_as="lead")) == "denied"
    assert code(edit("steward", "admin-bot", cron="* * * * *")) == "denied"
    assert code(edit("intern", "analyst-analyst", enabled=False)) == "not_found"
    assert len(edit("analyst", "analyst-analyst", cron="@daily").json()["next_times"]) == 3
    assert [one["name"] for one in acme.listed("analyst", "triggers")] == ["analyst-analyst"]
    assert add_trigger(run_as="lead", **NIGHTLY).run_as.name == "lead"


def test_an_admin_stops_anyones_trigger_and_only_its_person_starts_it_again(acme, add_trigger):
    trigger = add_trigger(**NIGHTLY)
    resource, settings = f"triggers/{trigger.pk}/", f"/admin/workflows/trigger/{trigger.pk}"

    def is_on_after(who, to):
        acme.browser(who).post(f"/triggers/{trigger.pk}/switch/", {"to": to})
        trigger.refresh_from_db()
        assert trigger.enabled == bool(trigger.next_at)
        return trigger.enabled

    assert code(acme.rest("admin", "PATCH", resource, {"enabled": False, "inputs": {"a": 1}})) == "denied"
    assert acme.rest("admin", "PATCH", resource, {"enabled": False}).json()["next_times"] == []
    assert [is_on_after(who, "on") for who in ("admin", "analyst")] == [False, True]
    assert [is_on_after(who, "off") for who in ("steward", "admin")] == [True, False]
    assert ["Switch on" in acme.browser(who).get(f"/{resource}").text for who in ("admin", "analyst")] == [False, True]

    assert is_on_after("analyst", "on")
    assert "do/switch_off/" in acme.browser("admin").get(f"{settings}/change/").text
    acme.browser("admin").post(f"{settings}/do/switch_off/", {"_seen": f"{acme.workspace.pk}:{trigger.version}"})
    assert not acme.get(Trigger).enabled
    assert acme.rest("admin", "DELETE", resource).status_code == 204


def test_an_admin_directs_a_service_account_that_reaches_further_only_with_another_admins_approval(acme, flow):
    acme.apply(users=[{"name": "second", "roles": ["admin"]}], service_accounts=[{"name": "plain"}])

    assert create(acme, "admin", "plain").status_code == 201
    assert create(acme, "admin", "bot", inputs={"a": [1]}).status_code == 202
    proposal = acme.get(Proposal)
    assert proposal.gains == ["admin would be in group:finance, in runs of flow as bot."]
    acme.call("second", "proposal_decide", proposal_id=str(proposal.pk), decision="approve").raise_for_status()
    assert acme.get(Trigger, run_as__name="bot", inputs={"a": [1]}).next_at


def test_only_who_may_change_a_webhook_sets_its_key_and_nothing_else_gets_it(acme, add_trigger):
    add_trigger(type="webhook", secret="of-analyst")
    add_trigger("bots", type="webhook", secret="of-bot", run_as="bot")

    def rotate(name):
        return acme.rest("admin", "PATCH", f"secrets/{acme.get(Secret, name=name).pk}/", {"value": "k" * 32})

    assert code(rotate("of-analyst")) == "denied"
    assert rotate("of-bot").status_code == 200
    with pytest.raises(Invalid, match="Each needs its own"):
        add_trigger("twin", type="webhook", secret="of-bot")
    with pytest.raises(Invalid, match="tied"):
        acme.apply(notice_channels=[{"name": "c", "type": "chat", "to": "everyone", "secret": "of-bot"}])


def test_bad_settings_are_refused_by_name(acme, flow):
    for fields, words in [
        ({"cron": "* * * * * *"}, "cron: Give minute"),
        ({"cron": "61 * * * *"}, "cron: Bad minute"),
        ({"cron": "0 0 30 2 *"}, "cron: Bad day"),
        ({"time_zone": "../etc"}, "no time zone"),
        ({"pattern": "a/**"}, "pattern: A schedule trigger has no such setting"),
        ({"inputs": {"a": "{{ steps.b }}"}}, "not with steps"),
        ({"inputs": {"a": "{{ ] }}"}}, "not a JMESPath"),
        ({"inputs": {"a": "\x00"}}, "NUL"),
        ({"inputs": [1]}, "inputs: Give names"),
        ({"type": "webhook", "cron": ""}, "needs a secret"),
        ({"type": "source", "cron": ""}, "connector: Name"),
    ]:
        answer = create(acme, "admin", "admin", **fields)
        assert (code(answer), words in answer.json()["detail"]) == ("invalid", True), answer.text


def test_an_export_applies_unchanged(acme, add_trigger):
    acme.add_files({"a.md": "A."})
    add_trigger("one", cron="@daily", inputs={"n": 1}, mode="dry_run")
    add_trigger("two", type="webhook", secret="key")
    add_trigger("three", type="source", connector="docs", pattern="*.md", events=["stale"])

    report = acme.apply(triggers=exporting.export(acme.workspace)["triggers"])

    assert report.unchanged == ["trigger one", "trigger three", "trigger two"]
    assert any("two refuses every request" in warning for warning in report.warnings)


def test_admin_takes_inputs_as_lines(acme, flow):
    browser, address = acme.browser("admin"), "/admin/workflows/trigger/add/"
    form = {"name": "n", "workflow": flow.workflow_id, "type": "schedule", "cron": "@daily", "missed": "catch_up"}
    form |= {"overlap": "skip", "run_as": acme.get(Principal, name="admin").pk, "_seen": f"{acme.workspace.pk}:1"}

    assert "each input once" in browser.post(address, form | {"inputs": "no sign"}).text
    browser.post(address, form | {"inputs": 'a = {{ trigger.name }}\r\n\r\nb=5\nc = "5"\nd = x = y'})

    assert acme.get(Trigger).inputs == {"a": "{{ trigger.name }}", "b": 5, "c": "5", "d": "x = y"}
    awkward = {"a": " padded", "b": "two\nlines", "c": "true", "d": [1, {"e": None}], "e": ""}
    assert InputsField().clean(InputsField().prepare_value(awkward)) == awkward

from apps.sources.models import Source
from tests.support.company import code
from tests.support.evidence import derive, quarantine, read, release, source_of, version_of
from tests.support.policies import topics


def give_to(company, name, owner):
    company.all(Source).filter(external_id=name).update(owner=company.actor(owner).principal.id)


def test_a_source_and_what_was_drawn_from_it_stay_out_of_retrieval_until_released(office):
    give_to(office, "refunds.md", "intern")
    derive(office, "digest", "refunds.md")
    derive(office, "summary", "digest", "leave.md")
    assert set(office.found("analyst", "digest summary refunds")) >= {"refunds.md", "digest", "summary"}

    quarantine(office, "refunds.md").raise_for_status()
    office.add_files({"refunds.md": "Refunds take a month now."})

    assert office.found("analyst", "digest summary refunds leave") == ["leave.md"]
    for name in ("refunds.md", "summary"):
        answer = office.call("analyst", "source_read", version_id=version_of(office, name))
        assert answer.status_code >= 400
        cited = f"/sources/versions/{version_of(office, name)}/"
        assert "This source is quarantined" in office.browser("analyst").get(cited).text
    assert code(quarantine(office, "refunds.md")) == "conflict"
    assert "Poisoned" in office.events(type="source.quarantined")[0].payload

    release(office, "refunds.md", "admin").raise_for_status()

    assert set(office.found("analyst", "digest summary refunds")) >= {"refunds.md", "digest", "summary"}
    assert topics(office, "intern") == ["source.quarantined", "source.released"]
    assert topics(office, "steward") == ["source.released"]
    assert code(release(office, "refunds.md")) == "conflict"


def test_renaming_a_quarantined_file_does_not_bring_it_back(office):
    quarantine(office, "refunds.md")
    (office.folder / "docs/refunds.md").rename(office.folder / "docs/returns.md")

    office.add_files({"shipping.md": "Refunds of shipping take a day."})

    assert set(office.found("analyst", "refunds leave")) == {"shipping.md", "leave.md"}


def test_only_managers_and_the_owner_quarantine_and_release(office):
    give_to(office, "refunds.md", "intern")
    for who in ("auditor", "analyst", "bot", "steward+helper", office.new_token("steward", scopes=["read", "write"])):
        assert code(quarantine(office, "refunds.md", who)) == "denied"
    assert code(quarantine(office, "margins.md", "intern")) == "not_found"
    assert code(quarantine(office, "refunds.md", reason=" ")) == "invalid"

    quarantine(office, "refunds.md", "intern").raise_for_status()

    assert code(release(office, "refunds.md", "auditor")) == "denied"
    assert "Poisoned" in office.browser("intern").get(f"/sources/{source_of(office, 'refunds.md').pk}/impact/").text
    release(office, "refunds.md", "intern").raise_for_status()


def test_a_quarantine_is_no_way_round_the_guard_on_ones_own_access(office):
    office.apply(users=[{"name": "second", "roles": ["admin"]}])
    quarantine(office, "margins.md", "admin").raise_for_status()

    opened = {"inherits_readers": False, "readers": ["user:admin"]}
    steps = [office.rest("admin", "PATCH", f"sources/{source_of(office, 'margins.md').pk}/", opened)]
    steps.append(release(office, "margins.md", "admin"))

    assert [step.json().get("code") for step in steps].count("proposed") == 1
    assert "margins.md" not in office.found("admin", "margins")


def test_the_preview_lists_what_will_lapse_and_changes_nothing(office):
    read(office, "bot", "refunds.md")
    held = office.hold(order="SECRET-7")
    derive(office, "digest", "refunds.md")

    page = office.browser("admin").get(f"/sources/{source_of(office, 'refunds.md').pk}/quarantine/").text

    assert held["approval_id"] in page
    assert "digest, version 1" in page
    assert "SECRET-7" not in page
    assert office.state(held)["status"] == "held"

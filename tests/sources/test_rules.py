import pytest
from django.core.exceptions import ValidationError
from django.db import connection, reset_queries
from django.test.utils import CaptureQueriesContext

from apps.connectors.models import Connector
from apps.console.configuration import exporting
from apps.sources import patterns, reruling, rules
from apps.sources.models import Ruling, Source, SourceRule

FILES = {"HR/pay.txt": "Engineers earn well.", "HR/leave.txt": "Leave is long.", "parking.txt": "Parking is free."}


@pytest.mark.parametrize(
    ("pattern", "matched", "missed"),
    [
        ("finance/**", "Finance/2027/q1.md", "old/finance/q1.md"),
        ("*.pdf", "a/b/Scan.PDF", "a.pdf.txt"),
        ("hr/", "eu/HR/a\nb.md", "chr/a.md"),
        ("hr/*", "hr/deep/a.md", "hr"),
        ("./hr", "hr/a.md", "eu/hr/a.md"),
        ("hr\\pay", "hr/pay/a.md", "hr/payroll"),
        ("caf\u00e9/", "cafe\u0301/a.md", "cafe/a.md"),
        ("[secret]*", "[Secret] plan.md", "plan.md"),
        ("202[67]/", "2027/a.md", "2025/a.md"),
        ("#board/", "#board/a.md", "board/a.md"),
    ],
)
def test_a_pattern_matches_as_people_expect(pattern, matched, missed):
    patterns.validate(pattern)
    assert [bool(patterns.compiled(pattern).search(patterns.fold(path))) for path in (matched, missed)] == [True, False]


@pytest.mark.parametrize("pattern", ["!hr/", "*.{pdf,docx}", "*.pdf, *.docx", "[z-a]", " ", "/", "*a*a*a*a*b"])
def test_a_pattern_that_would_not_do_what_it_seems_to_is_refused(pattern):
    with pytest.raises(ValidationError):
        patterns.validate(pattern)


def test_a_rule_governs_present_and_later_files_until_it_is_changed_or_deleted(acme, shelf, monkeypatch):
    monkeypatch.setattr(reruling, "BATCH", 2)
    acme.add_files(FILES)
    rule = shelf.rule("hr", "hr/", readers=["user:lead"]).raise_for_status().json()
    acme.add_files({"HR/new.txt": "Engineers earn a bonus."})
    assert shelf.readable("intern") == ["parking.txt"]
    assert "HR/" not in str(acme.found("intern", "engineers earn"))
    assert len(shelf.readable("lead")) == 4
    assert "matches 3 sources" in acme.browser("auditor").get(f"/admin/sources/sourcerule/{rule['id']}/change/").text

    acme.rest("steward", "PATCH", f"source-rules/{rule['id']}/", {"pattern": "pay.*"}).raise_for_status()
    assert set(shelf.readable("intern")) == {"HR/leave.txt", "HR/new.txt", "parking.txt"}
    for readers, finds in ((["user:intern"], True), (["user:lead"], False)):
        acme.rest("steward", "PATCH", f"source-rules/{rule['id']}/", {"readers": readers}).raise_for_status()
        assert ("HR/pay.txt" in acme.found("intern", "engineers earn")) == finds
    acme.rest("steward", "DELETE", f"source-rules/{rule['id']}/").raise_for_status()
    assert "HR/pay.txt" in acme.found("intern", "engineers earn")
    assert not Ruling.objects.filter(connector__workspace=acme.workspace).exists()


def test_rules_layer_term_by_term_and_what_is_set_by_hand_comes_first(acme, shelf):
    acme.add_files(FILES, owner="steward")
    shelf.rule("closed", "hr/", readers=["group:finance"], sensitivity="confidential", domain="people")
    shelf.rule("owned", "hr/pay.txt", owner="lead", sensitivity="public", domain="pay")
    shelf.edit("HR/leave.txt", readers=["everyone"], sensitivity="internal", trust="authoritative")
    acme.add_files({"HR/leave.txt": "Leave is longer."})

    pay = acme.listed("steward", "sources", external_id="HR/pay.txt")[0]["effective"]
    assert pay["readers"] == {"value": ["group:finance"], "from": "rule closed"}
    assert pay["sensitivity"] == {"value": "confidential", "from": "rule closed"}
    assert (pay["owner"], pay["domain"]["value"]) == ({"value": "lead", "from": "rule owned"}, "pay")
    assert shelf.record("parking.txt")["origins"]["owner"] == "connector"
    assert set(shelf.readable("deputy")) == {"HR/leave.txt", "parking.txt"}

    shelf.rule("open", "pay.txt", sensitivity="internal", priority=1)
    assert len(shelf.readable("deputy")) == 3


def test_what_a_folders_list_names_counts_at_its_rules_sensitivity(acme, shelf):
    acme.add_files(FILES)
    acme.apply(grants=[{"name": "docs", "to": "everyone", "connector": "docs", "allow": ["*"]}])
    shelf.rule("hr", "hr/", sensitivity="confidential")
    shelf.ask("lead", "docs_list")
    assert acme.events(tool="docs_list", type="call.succeeded")[0].sensitivity == 2


def test_rules_and_terms_go_through_yaml_and_a_rule_that_matches_nothing_is_pointed_out(acme, shelf):
    acme.add_files(FILES, sources={"parking.txt": {"owner": "lead", "retention": "30d", "limitations": "Old."}})
    report = acme.apply(source_rules=[{"name": "r", "connector": "docs", "pattern": "rh/", "readers": ["user:lead"]}])
    assert any("rule r matches nothing" in warning for warning in report.warnings)
    exported = exporting.export(acme.workspace)
    assert list(exported["connectors"][0]["sources"]) == ["parking.txt"]

    shelf.edit("parking.txt", owner=None, trust="unverified")
    acme.apply(source_rules=[{"name": "r", "inherits_readers": True, "readers": [], "strict_freshness": "true"}])
    acme.apply(**{key: value for key, value in exported.items() if key != "workspace"})
    assert exporting.export(acme.workspace) == exported


def test_only_managers_make_rules(acme, shelf):
    acme.add_files({"a.txt": "A."})
    assert shelf.rule("r", "**", who="auditor").status_code == 403
    assert not acme.all(SourceRule).exists()


def test_with_no_rule_a_batch_costs_one_query(acme):
    acme.add_files({"a.txt": "A."})
    connector = acme.get(Connector, name="docs")
    reset_queries()
    with CaptureQueriesContext(connection) as queries:
        rules.assign(connector, [Source.of(connector, path) for path in FILES])
    assert len(queries) == 1


def test_an_admin_cannot_open_sources_to_themselves_by_rule_alone(acme, shelf):
    acme.add_files(FILES)
    acme.apply(users=[{"name": "second", "roles": ["admin"]}])
    assert shelf.rule("mine", "parking.txt", "admin", readers=["user:admin"]).status_code == 201
    closed = shelf.rule("closed", "hr/", "admin", readers=["user:lead"]).json()["id"]
    secret = shelf.rule("secret", "park*", "admin", sensitivity="restricted").json()["id"]
    assert acme.rest("admin", "PATCH", f"source-rules/{closed}/", {"owner": "lead"}).status_code == 200

    attempts = [
        shelf.rule("over", "hr/pay.txt", "admin", readers=["user:admin"]),
        acme.rest("admin", "PATCH", f"source-rules/{closed}/", {"pattern": "nothing"}),
        acme.rest("admin", "PATCH", f"source-rules/{secret}/", {"sensitivity": None}),
        acme.rest("admin", "PATCH", f"sources/{shelf.source('HR/pay.txt').pk}/", {"readers": ["everyone"]}),
        acme.rest("admin", "DELETE", f"source-rules/{closed}/"),
    ]
    assert [attempt.status_code for attempt in attempts] == [202] * 5
    assert shelf.readable("admin") == []
    shelf.ask("second", "proposal_decide", proposal_id=attempts[0].json()["proposal_id"], decision="approve")
    assert shelf.readable("admin") == ["HR/pay.txt"]

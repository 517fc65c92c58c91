import jsonschema

from apps.sources.models import Source
from tests.support.company import code
from tests.support.evidence import ask_naming, derive, read, schemas, version_of

TRACE = "c3" * 16


def export(company, who="auditor", **asked):
    return company.call(who, "provenance_export", **asked).raise_for_status().json()["document"]


def statements(document, relation):
    """By label. Every end must have been declared."""
    labels = {
        name: attributes.get("prov:label")
        for part in ("entity", "activity", "agent")
        for name, attributes in document[part].items()
    }
    return {
        tuple(
            value["$"] if isinstance(value, dict) else labels[value]
            for key, value in each.items()
            if key != "prov:time"
        )
        for each in document.get(relation, {}).values()
    }


def tell_a_story(office):
    office.add_files({"refunds.md": "Refunds take a month now."})
    derive(office, "digest", "refunds.md")
    traced = {"traceparent": f"00-{TRACE}-{'b2' * 8}-01"}
    read(office, "analyst+helper", "refunds.md")
    read(office, "bot", "margins.md", traced)
    held = ask_naming(office, version_of(office, "refunds.md"), order="SECRET", **traced).json()
    office.decide("deputy", held)
    office.work(held)
    return held


def test_the_provenance_of_a_version_and_of_a_call_as_far_as_the_asker_may_see(office):
    held, second = tell_a_story(office), "docs: refunds.md, version 2"

    version = export(office, version_id=version_of(office, "refunds.md"))
    call = export(office, call_id=held["call_id"])

    assert statements(version, "wasDerivedFrom") == {
        (second, "docs: refunds.md, version 1", "prov:Revision"),
        ("cortex.artifacts: digest, version 1", second),
        ("Result of source_read", second),
    }
    assert (second, "Sync of docs") in statements(version, "wasGeneratedBy")
    assert [ends[1:] for ends in statements(version, "actedOnBehalfOf")] == [("analyst", "source_read")]
    assert statements(call, "used") == {
        ("shop_refund", second, "cortex:namedEvidence"),
        ("shop_refund", "books: margins.md, version 1", "cortex:inferredEvidence"),
    }
    assert statements(call, "wasAssociatedWith") >= {("shop_refund", "bot"), ("approve", "deputy")}
    assert ("source_read", "books: margins.md, version 1") in statements(export(office, trace_id=TRACE), "used")
    assert "SECRET" not in str(call)

    for_approver = export(office, "deputy", trace_id=TRACE)
    assert statements(for_approver, "used") == {("shop_refund", second, "cortex:namedEvidence")}
    assert "margins" not in str(for_approver)
    assert "used" not in export(office, "intern", version_id=version_of(office, "refunds.md"))
    for hidden in ({"call_id": held["call_id"]}, {"trace_id": TRACE}, {"version_id": version_of(office, "margins.md")}):
        assert code(office.call("intern", "provenance_export", **hidden)) == "not_found"
    office.all(Source).filter(external_id="margins.md").update(owner=office.actor("intern").principal.id)
    for_owner = str(export(office, "intern", version_id=version_of(office, "margins.md")))
    assert ("margins.md" in for_owner, "sha256" in for_owner) == (True, False)
    download = office.browser("auditor").get("/provenance/", {"call_id": held["call_id"]})
    assert (download.json(), download["Content-Disposition"]) == (call, 'attachment; filename="provenance.json"')


def test_exports_fit_the_published_schema(office):
    [schema] = schemas("prov/prov-json.schema.json")
    held = tell_a_story(office)

    for asked in ({"version_id": version_of(office, "refunds.md")}, {"call_id": held["call_id"]}, {"trace_id": TRACE}):
        jsonschema.validate(export(office, **asked), schema)

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jsonschema_rs
import pytest

from apps.core.actor import Actor
from apps.core.models import Secret
from apps.ledger import sealing
from apps.ledger.recording import Entry
from apps.provenance import delivering
from apps.provenance.models import Destination
from apps.sources.models import Source
from tests.support.company import code
from tests.support.evidence import derive, schemas


class Catalog(BaseHTTPRequestHandler):
    """Stands in for a receiver such as Marquez. It takes `room` events, and then is down."""

    def do_POST(self):
        event, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        if has_room := len(server.events) < server.room:
            server.events.append(event)
        server.authorization = self.headers["Authorization"]
        self.send_response(201 if has_room else server.refusal)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def catalog():
    with ThreadingHTTPServer(("127.0.0.1", 0), Catalog) as server:
        server.events, server.room, server.url = [], 1000, f"http://127.0.0.1:{server.server_port}/api/v1/lineage"
        server.refusal = 503
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def fetch(company, who="auditor", **asked):
    sealing.seal_workspace(company.workspace.pk)
    return company.call(who, "lineage_events", **asked).raise_for_status().json()


def deliver(company):
    sealing.seal_workspace(company.workspace.pk)
    company.all(Destination).update(retry_at=None)
    delivering.deliver(company.get(Destination).pk)
    return Destination.objects.get(workspace=company.workspace)


def set_secret(company, value):
    company.rest("admin", "PATCH", f"secrets/{company.get(Secret).pk}/", {"value": value}).raise_for_status()


def test_events_outlast_an_outage_and_are_those_that_the_tool_gives(office, catalog):
    office.apply(lineage_destinations=[{"name": "catalog", "url": catalog.url, "secret": "key"}])
    found = office.found("analyst", "refunds")
    assert "no value" in deliver(office).problem
    set_secret(office, "sesame-1234")
    catalog.room = 3

    deliver(office)
    [shown] = office.listed("auditor", "lineage-destinations")
    assert (shown["problem"], shown["lag"] > 0, len(catalog.events)) == ("The receiver answered 503.", True, 3)
    catalog.room = 1000
    delivering.deliver(office.get(Destination).pk)
    assert len(catalog.events) == 3, "it waits before it tries again"
    after = deliver(office)

    assert (after.problem, after.lag, catalog.authorization) == ("", 0, "Bearer sesame-1234")
    expected = fetch(office)["events"]
    deliver(office)
    assert catalog.events == expected[:3] + expected[2:]
    assert [(event["job"]["name"], event["eventType"]) for event in expected] == [
        (job, step) for job in ("sync.shop", "sync.docs", "sync.books", "search") for step in ("START", "COMPLETE")
    ]
    assert {dataset["name"] for dataset in expected[3]["outputs"]} == {"refunds.md", "leave.md", "docs"}
    assert {dataset["name"] for dataset in expected[7]["inputs"]} == set(found)
    first = fetch(office, limit=1)
    assert first["has_more"]
    assert first["events"] + fetch(office, after=first["next_after"])["events"] == expected


def test_no_query_no_caller_and_nothing_above_the_ceiling_leaves(office):
    office.apply(users=[{"name": "chief", "roles": ["auditor"], "clearance": "restricted"}])
    office.add_files({"merger.md": "The merger."}, name="board", sensitivity="confidential")
    derive(office, "digest", "leave.md")
    office.all(Source).filter(external_id="leave.md").update(sensitivity=2)
    assert set(office.found("analyst", "SECRET digest leave merger")) >= {"merger.md", "digest", "leave.md"}

    told = str([fetch(office), fetch(office, ceiling="restricted"), fetch(office, "chief")])

    assert "refunds.md" in told
    assert not [word for word in ("SECRET", "analyst", "merger", "board", "leave", "digest", "week") if word in told]
    assert "merger.md" in str(fetch(office, "chief", ceiling="confidential"))
    assert code(office.call("analyst", "lineage_events")) == "denied"


def test_only_the_operator_chooses_a_private_address_and_a_secret_stays_with_its_address(office, catalog):
    wanted = {"name": "catalog", "url": catalog.url, "secret": "key"}
    office.rest("admin", "POST", "secrets/", {"name": "key", "value": "sesame-1234"}).raise_for_status()
    assert code(office.rest("steward", "POST", "lineage-destinations/", wanted)) == "denied"
    path = f"lineage-destinations/{office.rest('admin', 'POST', 'lineage-destinations/', wanted).json()['id']}/"

    assert "private" in deliver(office).problem
    assert catalog.events == []
    set_secret(office, "another-5678")
    for url in (f"{catalog.url}/2", catalog.url.replace("//", "//me:pw@"), "http://[", "file:///tmp/x"):
        assert code(office.rest("admin", "PATCH", path, {"url": url})) == "invalid"


def test_events_and_their_facets_fit_the_published_schemas(office):
    published = {schema["$id"]: schema for schema in schemas("openlineage/**/*.json")}
    registry = jsonschema_rs.Registry(list(published.items()))
    office.search("analyst", "refunds")
    sync = office.sync()
    Entry(Actor.system(sync.workspace_id), "sync.failed", {"problem": "SECRET"}, sync.pk, sync.connector_id).record()
    checked = set()

    def check(value, url):
        jsonschema_rs.validate({"$ref": url}, value, registry=registry, validate_formats=True, offline=True)

    events = fetch(office)["events"]
    for event in events:
        check(event, event["schemaURL"])
        for holder in (event["run"], event["job"], *event["inputs"], *event["outputs"]):
            for key, facet in (holder.get("facets", {}) | holder.get("outputFacets", {})).items():
                check(facet, facet["_schemaURL"])
                assert key in published[facet["_schemaURL"].partition("#")[0]]["properties"]
                checked.add(key)

    assert len(checked) == 7
    assert events[-1]["eventType"] == "FAIL"
    assert "SECRET" not in str(events)


@pytest.mark.parametrize(("refusal", "skipped"), [(422, 1), (401, 0)])
def test_a_run_that_is_always_refused_is_left_out_unless_every_run_would_be(office, catalog, refusal, skipped):
    office.apply(lineage_destinations=[{"name": "catalog", "url": catalog.url}])
    catalog.room, catalog.refusal = 0, refusal
    for _ in range(delivering.MOST_REFUSALS):
        office.all(Destination).update(retry_at=None)
        deliver(office)
    catalog.room = 1000
    office.all(Destination).update(retry_at=None)
    deliver(office)
    assert len(office.events(type="lineage.skipped")) == skipped
    assert catalog.events == fetch(office)["events"][2 * skipped :]

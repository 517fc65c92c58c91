import html
import re

import yaml

from apps.identity.models import Principal
from apps.metrics.models import SemanticModel
from apps.metrics.pages.places import address
from tests.support.modelled import DEFINITION, edited


def form_address(sales, kind, table="", at=None, **more):
    latest = sales.model.draft or sales.model.approved
    return f"/models/{sales.model.pk}/member/{address(kind, table, at, version=latest.number, **more)}"


def as_drawn(form):
    """What a browser sends if nothing is touched."""
    return {field.name: field.value() or "" for field in form if field.value() or field.name != "groups"}


def test_an_owner_who_is_not_staff_adds_each_kind_of_member_by_form(acme, sales):
    browser = acme.browser("analyst")

    def post(kind, table="", at=None, /, query=(), **values):
        return browser.post(form_address(sales, kind, table, at, **dict(query)), values)

    post("table", name="payers", table="customers", key="id")
    post("join", "orders", to="payers", cardinality="many_to_one", keys="customer_id=id")
    post("dimension", "orders", name="is_large", expr="total > 15")
    post("measure", "orders", name="high", agg="percentile", percentile="0", expr="total")
    post("metric", query={"type": "derived"}, name="growth", expr="revenue - then_", inputs="then_ = revenue, 1 month")
    post("sensitive column", "orders", column="status", sensitivity="restricted")
    post("row constraint", "orders", groups=["finance"], filter="total < 100")
    post("row constraint", "customers", 0, remove="")

    draft = sales.model.draft
    orders, customers, payers = draft.definition["tables"]
    assert (draft.number, payers) == (9, {"name": "payers", "table": "customers", "key": ["id"]})
    assert orders["joins"][-1] == {"to": "payers", "keys": {"customer_id": "id"}}
    assert orders["dimensions"][-1] == {"name": "is_large", "expr": "total > 15"}
    assert orders["measures"][-1]["percentile"] == 0
    assert orders["column_sensitivity"] == {"status": "restricted"}
    assert orders["row_constraints"] == [{"groups": ["finance"], "filter": ["total < 100"]}]
    assert draft.definition["metrics"][-1]["inputs"] == [{"name": "revenue", "alias": "then_", "offset": "1 month"}]
    assert "row_constraints" not in customers

    assert "name" in post("metric", name="bad name", measure="orders.total").context["form"].errors
    assert "metrics.order_value" in post("metric", "", 0, remove="").text
    stale = browser.post(form_address(sales, "metric", at=4).replace("version=9", "version=1"), {"remove": ""})
    assert (stale.status_code, sales.model.draft.number) == (302, 9)
    assert acme.browser("auditor").get(form_address(sales, "table")).status_code == 403
    assert acme.browser("deputy").get(sales.model.get_absolute_url()).status_code == 404


def test_saving_a_form_untouched_changes_nothing(acme, sales):
    def elaborate(model):
        model["tables"][0]["measures"][0]["filter"] = "total > 0\nOR total < 0"
        model["metrics"][2].update(numerator={"name": "revenue", "fill_nulls_with": 0}, allowed_filters=[])
        model["metrics"].append({"name": "gain", "expr": "revenue - a", "inputs": [{"name": "revenue", "alias": "a"}]})

    sales.store(None, edited(elaborate))
    browser = acme.browser("steward")
    links = re.findall(r'href="([^"]+/member/[^"]+at=[^"]+)"', browser.get(sales.model.get_absolute_url()).text)

    assert len(links) == 19
    for link in map(html.unescape, links):
        assert browser.post(link, as_drawn(browser.get(link).context["form"])).status_code == 302, link
        assert sales.model.draft is None, link


def test_yaml_is_edited_whole_and_an_error_names_its_member_and_keeps_the_text(acme, sales):
    browser, page = acme.browser("steward"), f"/models/{sales.model.pk}/yaml/"
    text = browser.get(page).context["text"]
    assert yaml.safe_load(text) == sales.model.approved_definition

    refused = browser.post(page, {"version": 1, "text": text.replace("agg: sum", "agg: total")})
    assert refused.context["errors"][0]["field"] == "tables.orders.measures.total.agg"
    assert "agg: total" in refused.context["text"]
    for bad in ("a: [", "", "- a", 'description: "\\0"'):
        assert browser.post(page, {"version": 1, "text": bad}).context["errors"]

    browser.post(page, {"version": 1, "text": yaml.dump(DEFINITION | {"description": "<b>Sales</b>"})})
    assert "&lt;b&gt;Sales" in browser.get(sales.model.get_absolute_url()).text
    assert "saved version 2 meanwhile" in browser.post(page, {"version": 1, "text": text}).text


def test_a_button_on_the_list_drafts_the_starter_model(acme, sales):
    acme.apply(connectors=[{"name": "copy", "type": "duckdb", "config": {"path": "sales"}, "readers": ["everyone"]}])
    acme.sync("copy")
    browser = acme.browser("admin")
    assert "Draft a starter model for copy" in browser.get("/admin/metrics/semanticmodel/").text

    assert "orders_total" in browser.post("/models/start/", {"connector": "copy"}, follow=True).text
    assert acme.get(SemanticModel, name="copy").approved is None


def test_attributes_are_typed_as_lines(acme):
    browser, intern = acme.browser("admin"), acme.get(Principal, name="intern")
    page = f"/admin/identity/principal/{intern.pk}/change/"
    lines = "region: North\nregion:South, East\n\nshift: 9:30"

    browser.post(page, {"_seen": browser.get(page).context["seen"], "clearance": 1, "attributes": lines})

    assert acme.get(Principal, name="intern").attributes == {"region": ["North", "South, East"], "shift": "9:30"}
    assert "region: South, East" in browser.get(page).text

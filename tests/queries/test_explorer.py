import io
from datetime import date
from urllib.parse import urlencode

import pytest
from django.http import QueryDict
from python_calamine import CalamineWorkbook

from apps.queries import choosing, exporting, showing
from apps.queries.models import SavedQuery
from tests.support.company import code
from tests.support.modelled import edited
from tests.support.results import MONTH, SALES, SHOP, result_of

FORM = {"metric": "revenue", "group": ["metric_time__month", "region"], "field": "status", "op": "in"}
FORM |= {"value": 'paid, "a, b", (none)', "order": "-revenue"}
AWKWARD = [
    ["2024-01-01", "=1+1", -2.5],
    ["2024-03-01", "007", "12345678901234567.89"],
    [None, "<r>x</r>", None],
]


def test_text_stays_text_and_numbers_stay_numbers_in_both_formats():
    result = result_of(AWKWARD, [MONTH, SHOP, SALES], truncated=True)

    assert exporting.as_csv(result).decode("utf-8-sig").splitlines()[1:] == [
        '"2024-01-01","\'=1+1",-2.5',
        '"2024-03-01","007",12345678901234567.89',
        '"","<r>x</r>",""',
        '"Truncated: There are more."',
    ]
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(exporting.as_xlsx(result))).get_sheet_by_name(
        "Result", load_merged_cells=False
    )
    assert sheet.to_python()[1:] == [
        [date(2024, 1, 1), "=1+1", -2.5],
        [date(2024, 3, 1), "007", "12345678901234567.89"],
        ["", "<r>x</r>", ""],
        ["Truncated: There are more.", "", ""],
    ]


def test_a_chart_shows_a_missing_period_as_a_gap():
    [chart] = showing.context(result_of([["2024-03-01", 3], ["2024-01-01", 1]]))["charts"]

    assert (chart["labels"], chart["series"][0]["data"]) == (["2024-01", "2024-02", "2024-03"], [1, None, 3])


def test_a_member_previews_runs_analyses_and_exports_and_an_outsider_gets_none_of_it(acme, sales):
    member, outsider = acme.browser("deputy"), acme.browser("intern")
    assert "It would run at once." in member.post("/explore/", FORM).text

    result = member.post("/explore/", FORM | {"action": "run"}).context["result"]

    assert result.rows == [["2024-01-01", "North", 10.5]]
    run = f"/queries/{result.run_id}/"
    assert run in member.get("/queries/").text
    assert "A trend needs 5" in member.get(f"{run}analysis/").text
    assert '"North",10.5' in member.get(f"{run}export/?format=csv").text
    assert len(acme.events(tool="query_export", type="call.succeeded")) == 1
    assert "10.50" in acme.browser("lead").get(result.citation.url).text
    assert "Open the table" in member.get(f"/sources/versions/{result.citation.version_id}/").text
    assert "10.50" not in acme.browser("admin").get(run).text
    assert {outsider.get(path).status_code for path in (run, f"{run}export/", result.citation.url)} == {404}
    assert "evenue" not in outsider.get("/explore/").text


def test_a_saved_query_reopens_unchanged_and_only_for_those_who_could_run_it(acme, sales):
    member = acme.browser("analyst")
    opened = member.post("/explore/", FORM | {"action": "save", "title": "Paid", "shared": "on"}, follow=True)
    saved = acme.get(SavedQuery)
    assert saved.query["where"] == [{"field": "status", "op": "in", "value": ["paid", "a, b", None]}]
    shown = opened.context["filters"][0]
    again = choosing.query_from(QueryDict(urlencode(FORM | {"value": shown["value"]}, doseq=True)))
    assert again == saved.query

    def save(title, who="analyst", shared=True, **query):
        body = {"title": title, "connector": "sales", "shared": shared, "query": {"metrics": ["revenue"], **query}}
        return acme.rest(who, "POST", "saved-queries/", body)

    save("Emails", group_by=["email"]).raise_for_status()
    save("Mine", shared=False).raise_for_status()

    assert code(save("Wrong", group_by=["nothing"])) == code(save("Theirs", "intern")) == "invalid"
    assert "NUL" in member.post("/explore/", FORM | {"action": "save", "title": "a\x00b"}).text
    titles = {who: [one["title"] for one in acme.listed(who, "saved-queries")] for who in ("lead", "deputy", "admin")}
    assert titles == {"lead": ["Emails", "Paid"], "deputy": ["Paid"], "admin": []}
    assert code(acme.rest("lead", "DELETE", f"saved-queries/{saved.pk}/")) == "denied"
    member.post(f"/explore/saved/{saved.pk}/delete/")
    assert not acme.all(SavedQuery).filter(title="Paid").exists()


@pytest.mark.parametrize(
    ("op", "text", "value"),
    [
        ("!=", "North, South", ["North", "South"]),
        ("=", '"Paris, TX"', "Paris, TX"),
        ("=", "(none)", [None]),
        ("=", '"(none)"', "(none)"),
        ("in", '100, 200, "5,001", 6" nail,', ["100", "200", "5,001", '6" nail']),
        ("in", "1,2,3", ["1", "2", "3"]),
        ("between", "2024-01,2024-02", ["2024-01", "2024-02"]),
        ("contains", "a, b", "a, b"),
    ],
)
def test_a_filters_text_is_read_as_values_and_shown_so_that_it_reads_the_same(op, text, value):
    def read(text):
        return choosing.query_from(QueryDict(urlencode({"field": "x", "op": op, "value": text})))["where"][0]

    assert read(text)["value"] == value
    assert read(choosing._row(read(text))["value"])["value"] == value


def test_a_comma_that_may_be_part_of_a_number_is_refused(acme, sales):
    member = acme.browser("analyst")
    for text, action in (("5,001, 5,002", "run"), ("2,5", "preview"), ("1,00,000", "save")):
        shown = member.post("/explore/", FORM | {"value": text, "action": action, "title": "T"}).context

        assert "comma between digits" in shown["refusal"]
        assert shown["filters"][0]["value"] == text


def test_a_shared_query_closes_when_the_model_guards_or_drops_what_it_names(acme, regional):
    for group in ("region", "status", "ordered_on"):
        query = {"metrics": ["revenue"], "group_by": [group]}
        body = {"title": group, "connector": "sales", "shared": True, "query": query}
        acme.rest("analyst", "POST", "saved-queries/", body).raise_for_status()

    def tighten(model):
        model["tables"][1]["column_sensitivity"]["region"] = "confidential"
        del model["tables"][0]["dimensions"][1]

    regional.store(None, edited(tighten))

    titles = [[one["title"] for one in acme.listed(who, "saved-queries")] for who in ("deputy", "analyst")]
    assert titles == [["status"], ["ordered_on", "region", "status"]]
    assert acme.get(SavedQuery, title="region").sensitivity == 2


def test_own_sql_keeps_years_plain_and_dates_dates(acme, sales):
    acme.apply(query_policies=[{"name": "sales", "connector": "sales", "own_sql": ["user:analyst"]}])
    sql = """SELECT EXTRACT(year FROM ordered_on) AS y, MIN(ordered_on) AS opened, COUNT(*) AS n,
        MAX(EXTRACT(year FROM ordered_on)) AS latest, CAST(MAX(ordered_on) AS timestamp) AS closed
        FROM orders GROUP BY 1 LIMIT 5"""

    shown = acme.browser("analyst").post("/explore/sql/", {"model": "sales", "sql": sql, "action": "run"}).context

    assert [cell["text"] for cell in shown["lines"][0]][:4] == ["2024", "2024-01-05", "2", "2024"]
    kinds = [(column.role, column.type) for column in shown["result"].column_details]
    assert kinds[:3] == [("group", "number"), ("group", "date"), ("metric", "number")]
    book = CalamineWorkbook.from_filelike(io.BytesIO(exporting.as_xlsx(shown["result"])))
    row = book.get_sheet_by_name("Result", load_merged_cells=False).to_python()[1]
    assert (row[0], row[1], str(row[4])[:10]) == (2024, date(2024, 1, 5), "2024-02-05")
    assert isinstance(row[4], date)

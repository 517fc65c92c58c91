from concurrent.futures import ThreadPoolExecutor

import pytest

from apps.ledger import sealing
from apps.queries.models import QueryRun
from apps.sources.models import Source
from tests.support import warehouses
from tests.support.servers import eventually

MODEL = {
    "tables": [
        {
            "name": "payments",
            "dimensions": [{"name": "payer"}, {"name": "paid_on", "type": "time"}],
            "measures": [{"name": "amount", "agg": "sum"}, {"name": "mean", "agg": "average", "expr": "amount"}],
        }
    ],
    "metrics": [{"name": "paid", "measure": "amount"}, {"name": "mean_paid", "measure": "mean"}],
}
TABLE = "CREATE TABLE payments (payer text, paid_on date, amount decimal(30, 2))"
ROWS = """INSERT INTO payments VALUES ('a', '2024-01-05', 0.10), ('a', '2024-01-06', 0.20), ('a', '2024-01-07', 0.70),
    ('b', '2024-02-01', 12345678901234567.89), (NULL, '2024-02-02', 0.1), (NULL, '2024-02-03', 0.2)"""


def connect(company, engine, *statements):
    warehouses.create(engine, *statements).connect(company)
    company.apply(semantic_models=[{"name": "books", "connector": "warehouse", "definition": MODEL}])


@pytest.mark.parametrize("engine", ["postgres", "duckdb"])
def test_decimals_stay_exact_and_the_run_joins_impact_and_lineage(acme, engine):
    connect(acme, engine, TABLE, ROWS)
    where = [{"field": "paid_on", "op": ">=", "value": "2024"}]

    result = acme.call(
        "bot", "metric_query", metrics=["paid", "mean_paid"], group_by=["payer", "metric_time__month"], where=where
    ).json()

    assert [row[:3] for row in result["rows"]] == [
        ["a", "2024-01-01", 1],
        ["b", "2024-02-01", "12345678901234567.89"],
        [None, "2024-02-01", 0.3],
    ]
    assert result["rows"][0][3] == pytest.approx(1 / 3)
    table = acme.get(Source, kind="table")
    assert result["run_id"] in acme.call("steward", "source_impact", source_id=str(table.pk)).text
    sealing.seal_workspace(acme.workspace.pk)
    ended = acme.call("admin", "lineage_events").json()["events"][-1]
    assert (ended["job"]["name"], ended["eventType"]) == ("metric_query", "COMPLETE")
    assert [one["name"] for one in ended["inputs"] + ended["outputs"]] == [str(table), result["citation"]["source_id"]]


def test_a_running_query_is_cancelled_through_its_record(acme):
    slow = "CREATE VIEW payments AS SELECT 'a'::text AS payer, current_date AS paid_on, 1 AS amount FROM pg_sleep(25)"
    connect(acme, "postgres", slow)
    acme.token("analyst")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(acme.call, "analyst", "metric_query", metrics=["paid"])
        run = eventually(acme.all(QueryRun).filter(status="running").first)

        acme.call("steward", "query_cancel", run_id=str(run.pk)).raise_for_status()

        assert asking.result().json()["detail"] == "The query was cancelled."
    run.refresh_from_db()
    assert (run.status, run.detail, run.result) == ("cancelled", "steward cancelled it.", None)

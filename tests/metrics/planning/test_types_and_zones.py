from decimal import Decimal
from functools import cache

import pytest

from apps.core.errors import Invalid
from tests.support import warehouses
from tests.support.planning import Asker

DATA = """
CREATE TABLE events (ts timestamptz, wall timestamp, written text, code text, rate real, wide decimal(30, 10));
INSERT INTO events VALUES
    ('2024-01-31 23:30+00', '2024-01-31 23:30', '2024-01-31 18:30-05:00', '70174-a', 0.1, 12345678901234567.0000000001),
    (NULL, NULL, '2024-01-31 23:30', 'Yes', 0.2, 12345678901234567.0000000002)
"""


@pytest.fixture(params=["postgres", "duckdb"])
def engine(request):
    return request.param


@cache
def _events(engine):
    return warehouses.create(engine, *DATA.split(";"))


def events(engine, *dimensions, measure=None, zone="Europe/Berlin", **table):
    table |= {"name": "events", "dimensions": dimensions, "measures": [{"name": "m", "agg": "count"} | (measure or {})]}
    return Asker(_events(engine), {"time_zone": zone, "tables": [table], "metrics": [{"name": "m", "measure": "m"}]})


@pytest.mark.parametrize(
    "expr",
    [
        "coalesce(ts, ts)",
        "coalesce(ts, wall)",
        "date_trunc('month', ts)",
        "cast(ts as date)",
        "cast({ts} as date)",
        "date_trunc('day', ts + interval '1 minute')",
        "ts + interval '1 month' - interval '29 days'",
        "case when rate > 0 then ts end",
        "ts at time zone 'Asia/Tokyo'",
        "wall at time zone 'UTC'",
    ],
)
def test_an_expression_is_evaluated_in_the_models_zone(engine, expr):
    february = [("2024-02-01", 1), (None, 1)]
    assert events(engine, {"name": "t", "expr": expr}, "ts")("m", "t") == february
    assert events(engine, "t", sql=f"SELECT {expr.replace('{ts}', 'ts')} AS t FROM events")("m", "t") == february


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT ts FROM events WHERE rate < 0.15 UNION ALL SELECT ts FROM events WHERE rate > 1",
        "WITH e (ts) AS (SELECT MAX(ts) FROM events) SELECT * FROM e",
        "SELECT CAST(ts AS DATE) AS ts FROM events WHERE ts >= '2024-02-01' GROUP BY CAST(ts AS DATE)",
    ],
)
def test_a_tables_own_sql_keeps_the_zone(engine, sql):
    assert events(engine, "ts", sql=sql)("m", "metric_time") == [("2024-02-01", 1)]


def test_parts_of_an_instant_and_filters_on_it_are_in_the_zone(engine):
    month, epoch = ({"name": part, "expr": f"extract({part} from ts)"} for part in ("month", "epoch"))
    ask = events(engine, month, epoch, measure={"filter": "ts >= '2024-02-01'"})
    assert ask("m", ["month", "epoch"]) == [(2, 1706743800, 1), (None, None, 0)]
    exact = {"filter": "ts = '2024-01-31T23:30:00Z' AND ts < current_date"}
    assert events(engine, measure=exact)("m") == events(engine, "ts", measure=exact)("m") == [(1,)]


def test_a_time_that_may_or_may_not_be_zoned_is_refused_where_that_matters():
    mixed = "SELECT ts FROM events UNION ALL SELECT wall FROM events"
    with pytest.raises(Invalid, match=r"cannot tell whether events\.ts has a time zone"):
        events("duckdb", "ts", sql=mixed)("m", "ts")
    assert events("duckdb", "ts", sql=mixed, zone="UTC")("m", "ts")[0] == ("2024-01-31", 2)
    assert events("duckdb", {"name": "ts", "stored": "zoned"}, sql=mixed)("m", "ts")[0] == ("2024-02-01", 2)


def test_a_time_in_text_keeps_its_offset(engine):
    written = {"name": "written", "type": "time"}
    assert events(engine, written)("m", "written") == [("2024-01-31", 1), ("2024-02-01", 1)]
    assert events(engine, written, zone="UTC")("m", "written__hour") == [("2024-01-31 23:00:00", 2)]


def test_filter_values_are_read_as_the_type_of_an_expression_or_metric(engine):
    ask = events(engine, {"name": "zip", "expr": "split_part(code, '-', 1)"}, "rate", "code")
    assert ask("m", [], ("zip", "=", 70174)) == ask("m", [], ("rate", "=", 0.1)) == [(1,)]
    assert ask("m", [], ("rate", "<=", 0.2)) == [(2,)]
    with pytest.raises(Invalid, match="holds text"):
        ask("m", [], ("code", "=", True))
    for measure in [{"agg": "max", "expr": "ts"}, {"agg": "custom", "expr": "MAX(ts)"}]:
        latest = events(engine, measure=measure)
        assert latest("m", [], ("m", "=", "2024-02-01")) == [("2024-02-01 00:30:00",)]
        assert latest("m", [], ("m", "<", "2024-02-01")) == []


def test_a_median_of_wide_decimals_is_exact(engine):
    ask = events(engine, measure={"agg": "median", "expr": "wide"})
    assert ask("m") == [(Decimal("12345678901234567.00000000015"),)]
    assert events(engine, measure={"agg": "median", "expr": "length(code)"})("m") == [(5,)]
    assert events(engine, measure={"agg": "median", "expr": "extract(hour from wall)"})("m") == [(23,)]

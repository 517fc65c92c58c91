from calendar import monthrange
from datetime import date

import pytest

from apps.core.errors import Invalid
from apps.queries import analysis
from tests.support.results import MONTH, SALES, SHOP, result_of


def monthly(values):
    """From January 2024. The query ran on 10 March 2025."""
    return [[f"{2024 + place // 12}-{place % 12 + 1:02}-01", value] for place, value in enumerate(values)]


def test_one_wild_month_is_an_anomaly_and_neither_it_nor_the_unfinished_one_bends_the_trend():
    values = [100 + 10 * place for place in range(14)] + [3]
    values[5] = 900

    found = analysis.of(result_of(monthly(values)))

    [series] = found.series
    assert (series.points, series.trend.direction, series.trend.change_per_period) == (14, "rising", 10)
    assert [(one.period, one.expected) for one in series.anomalies] == [("2024-06-01", 150)]
    assert [(one.period, one.earlier_period, one.change) for one in series.comparisons] == [
        ("2025-02-01", "2025-01-01", 10),
        ("2025-02-01", "2024-02-01", 120),
    ]
    assert "2025-03-01" in found.warnings[0]


@pytest.mark.parametrize("values", [[5] * 10, [5, 7, 4, 6, 5, 7, 4, 6, 5, 6]])
def test_noise_has_no_trend_and_no_anomaly(values):
    [series] = analysis.of(result_of(monthly(values))).series

    assert (series.trend.direction, series.anomalies) == ("no clear trend", [])


def test_each_group_is_judged_alone_and_says_what_it_lacks():
    falling = [[month, "a", value] for month, value in monthly([0.7, 0.6, 0.5, 0.4, 0.3, None, 0.1])]
    short = [[month, None, value] for month, value in monthly([0, 0.3])]

    first, second = analysis.of(result_of([*falling, *short, [None, "a", 9]], [MONTH, SHOP, SALES])).series

    assert (first.group, first.trend.direction, first.gaps, first.comparisons) == ({"shop": "a"}, "falling", 1, [])
    assert first.trend.change_per_period == pytest.approx(-0.1)
    assert (second.trend, second.anomalies) == (None, None)
    assert (second.comparisons[0].change, second.comparisons[0].relative_change) == (0.3, None)
    assert "no value after 2024-02-01" in second.notes[-1]


def test_periods_that_a_filter_cuts_are_left_out():
    found = analysis.of(result_of(monthly([1, 2, 3, 4]), first_day=date(2024, 1, 15), last_day=date(2024, 4, 29)))

    assert found.series[0].points == 2


def test_a_truncated_or_timeless_result_is_refused():
    with pytest.raises(Invalid, match="cut off"):
        analysis.of(result_of(monthly([1] * 9), truncated=True))
    with pytest.raises(Invalid, match="no time"):
        analysis.of(result_of([["a", 1]], [SHOP, SALES]))


def test_a_short_month_is_no_anomaly_but_a_bad_one_is():
    months = [(year, month) for year in (2022, 2023) for month in range(1, 13)]
    rows = [[f"{year}-{month:02}-01", 100 * monthrange(year, month)[1]] for year, month in months]
    assert analysis.of(result_of(rows)).series[0].anomalies == []

    rows[13][1] = 2000

    [found] = analysis.of(result_of(rows)).series[0].anomalies
    assert (found.period, found.expected) == ("2023-02-01", 2800)


def test_a_coarser_time_makes_series_only_if_it_is_another_time():
    year = MONTH.model_copy(update={"name": "year", "grain": "year"})
    rows = [[f"{month[:4]}-01-01", month, value] for month, value in monthly(range(14))]
    cohorts = [[cohort, *row[1:]] for row in rows for cohort in ("2023-01-01", "2024-01-01")]

    assert [one.points for one in analysis.of(result_of(rows, [year, MONTH, SALES])).series] == [14]
    assert [one.points for one in analysis.of(result_of(cohorts, [year, MONTH, SALES])).series] == [14, 14]


def test_any_filter_on_the_time_can_cut_a_period(acme, sales):
    def ask(op, value, field="ordered_on"):
        where = [{"field": field, "op": op, "value": value}, {"field": "revenue", "op": ">", "value": 0}]
        query = {"metrics": ["revenue"], "group_by": ["metric_time__month"], "where": where}
        return acme.call("analyst", "metric_query", **query).json()

    assert ask("in", ["2024-01", "2024-02"])["cut_periods"] == ask("is_not_null", None)["cut_periods"] == []
    assert ask("in", ["2024-01-05", "2024-02"])["cut_periods"] == ["2024-01-01"]
    assert ask("!=", "2024-01-31", "metric_time__week")["cut_periods"] == ["2024-01-01", "2024-02-01"]
    found = acme.call("analyst", "metric_analyse", run_id=ask("not_in", ["2024-02-20"])["run_id"]).json()
    assert found["series"][0]["points"] == 1
    assert "2024-02-01" in found["warnings"][0]

"""Random queries over Chinook, against an oracle that shares no code with the planner and uses no SQL."""

import csv
import operator
import random
import statistics
from collections import defaultdict
from decimal import Decimal
from functools import cache

import pytest

from apps.core.documents import parse_yaml
from tests.support import warehouses
from tests.support.planning import Asker

QUERIES = 40
MODEL = """
tables:
  - name: invoice
    key: invoice_id
    dimensions: [invoice_date, total]
    joins: [{to: customer, keys: {customer_id: customer_id}}]
    measures:
      - {name: billed, agg: sum, expr: total}
      - {name: invoices, agg: count}
      - {name: buyers, agg: count_distinct, expr: customer_id}
      - {name: mean, agg: average, expr: total}
      - {name: middle, agg: median, expr: total}
  - name: invoice_line
    key: invoice_line_id
    joins: [{to: invoice, keys: {invoice_id: invoice_id}}, {to: track, keys: {track_id: track_id}}]
    measures: [{name: sold, agg: sum, expr: unit_price * quantity}]
  - name: track
    key: track_id
    dimensions: [{name: is_long, expr: milliseconds > 300000}]
    joins: [{to: genre, keys: {genre_id: genre_id}}]
    measures: [{name: tracks, agg: count}, {name: longest, agg: max, expr: milliseconds}]
  - {name: customer, dimensions: [country, state], joins: [{to: employee, keys: {support_rep_id: employee_id}}]}
  - {name: employee, dimensions: [last_name]}
  - {name: genre, dimensions: [name]}
  - {name: playlist, dimensions: [name]}
  - name: playlist_track
    joins: [{to: track, keys: {track_id: track_id}}, {to: playlist, keys: {playlist_id: playlist_id}}]
metrics:
  - {name: rock, measure: sold, filter: "{genre.name} = 'Rock'", fill_nulls_with: 0}
  - {name: per_buyer, numerator: sold, denominator: buyers}
  - {name: not_rock, expr: billed - rock}
"""
# Each gives its table, what it takes from a row, and how those values are summed up.
MEASURES = {
    "billed": ("invoice", lambda row: Decimal(row["total"]), sum),
    "invoices": ("invoice", lambda row: 1, len),
    "buyers": ("invoice", lambda row: row["customer_id"], lambda ids: len(set(ids))),
    "mean": ("invoice", lambda row: Decimal(row["total"]), statistics.mean),
    "middle": ("invoice", lambda row: Decimal(row["total"]), statistics.median),
    "sold": ("invoice_line", lambda row: Decimal(row["unit_price"]) * int(row["quantity"]), sum),
    "tracks": ("track", lambda row: 1, len),
    "longest": ("track", lambda row: int(row["milliseconds"]), max),
}
INEXACT = {"mean", "per_buyer"}
GROUPS = ["country", "state", "employee.last_name", "genre.name", "playlist.name", "is_long"]
GROUPS += ["invoice_date__year", "invoice_date__quarter"]
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@cache
def table(name):
    with (warehouses.CHINOOK / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return {row.get(f"{name}_id", at): row for at, row in enumerate(csv.DictReader(file))}


@cache
def facts():
    """For each table, every combination of values that each of its rows is joined to."""
    lines, playlists = defaultdict(list), defaultdict(list)
    for line in table("invoice_line").values():
        lines[line["track_id"]].append(line)
    for entry in table("playlist_track").values():
        playlists[entry["track_id"]].append(table("playlist")[entry["playlist_id"]]["name"])
    found = defaultdict(list)
    for track_id, track in table("track").items():
        for line in lines[track_id] or [None]:
            for playlist in playlists[track_id] or [None]:
                values = defaultdict(lambda: None, sale_values(line) if line else {})
                values["playlist.name"], values["genre.name"] = playlist, table("genre")[track["genre_id"]]["name"]
                values["is_long"] = int(track["milliseconds"]) > 300_000
                found["track"].append((track_id, values))
                if line:
                    found["invoice_line"].append((line["invoice_line_id"], values))
                    found["invoice"].append((line["invoice_id"], values))
    assert {key for key, _ in found["invoice"]} == table("invoice").keys()
    return found


def sale_values(line):
    invoice = table("invoice")[line["invoice_id"]]
    customer, day = table("customer")[invoice["customer_id"]], invoice["invoice_date"][:10]
    return {
        "country": customer["country"],
        "state": customer["state"] or None,
        "employee.last_name": table("employee")[customer["support_rep_id"]]["last_name"],
        "invoice.total": Decimal(invoice["total"]),
        "invoice_date": day,
        "invoice_date__year": f"{day[:4]}-01-01",
        "invoice_date__quarter": f"{day[:4]}-{(int(day[5:7]) - 1) // 3 * 3 + 1:02}-01",
    }


def passes(value, op, given):
    if op in {"is_null", "is_not_null"}:
        return (value is None) == (op == "is_null")
    if op in {"=", "!=", "in", "not_in"}:
        return (value in (given if "in" in op else [given])) == (op in {"=", "in"})
    if value is None:
        return False
    if op == "contains":
        return given.lower() in value.lower()
    return given[0] <= value <= given[1] if op == "between" else ORDERINGS[op](value, given)


def measured(name, groups, filters):
    source, take, summed_up = MEASURES[name]
    members = defaultdict(set)
    for key, values in facts()[source]:
        if all(passes(values[field], op, given) for field, op, given in filters):
            members[tuple(values[group] for group in groups)].add(key)
    if not groups and not members:
        return {(): 0 if name in {"invoices", "buyers", "tracks"} else None}
    return {group: summed_up([take(table(source)[key]) for key in keys]) for group, keys in members.items()}


def expected(metrics, groups, filters):
    @cache
    def totals(name):
        if name == "rock":
            return measured("sold", groups, [*filters, ("genre.name", "=", "Rock")])
        return measured(name, groups, filters)

    def value(name, group):
        if name == "per_buyer":
            sold, buyers = value("sold", group), value("buyers", group)
            return sold / buyers if sold is not None and buyers else None
        if name == "not_rock":
            return None if value("billed", group) is None else value("billed", group) - value("rock", group)
        return totals(name).get(group) or 0 if name == "rock" else totals(name).get(group)

    inputs = {"per_buyer": ["sold", "buyers"], "not_rock": ["billed", "rock"]}
    present = {group for name in metrics for part in inputs.get(name, [name]) for group in totals(part)}
    return {group: [comparable(name, value(name, group)) for name in metrics] for group in present}


def comparable(name, value):
    return pytest.approx(float(value), rel=1e-9) if name in INEXACT and value is not None else value


def random_filter(chance):
    field = chance.choice([*GROUPS[:6], "invoice.total", "invoice_date", "invoice_date"])
    seen = [values[field] for _, values in chance.sample(facts()["invoice"], 200) if values[field] is not None]
    is_ordered, ops = field.startswith("invoice"), ["=", "!=", "in", "not_in", "is_null", "is_not_null"]
    op = chance.choice(ops + ([*ORDERINGS, "between"] * 2 if is_ordered else ["contains"] * (field != "is_long")))
    if op == "contains":
        return field, op, seen[0][:2].swapcase()
    return field, op, {"in": seen[:3], "not_in": seen[:3], "between": sorted(seen[:2])}.get(op, seen[0])


@cache
def cases():
    chance, found = random.Random(5), []
    for _ in range(QUERIES):
        metrics = chance.sample([*MEASURES, "rock", "per_buyer", "not_rock"], chance.randint(1, 4))
        groups = chance.sample(GROUPS, chance.randint(0, 3))
        filters = [random_filter(chance) for _ in range(chance.randint(0, 2))]
        filters = [(field, op, None if op.startswith("is_") else given) for field, op, given in filters]
        found.append((metrics, groups, filters, expected(metrics, groups, filters)))
    return found


def test_random_queries_give_the_oracles_rows(engine):
    model = parse_yaml(MODEL)
    model["metrics"] += [{"name": name, "measure": name} for name in MEASURES]
    ask = Asker(warehouses.chinook(engine), model)
    for metrics, groups, filters, wanted in cases():
        rows = ask(metrics, groups, *filters)
        found = {
            row[: len(groups)]: [
                float(value) if name in INEXACT and value is not None else value
                for name, value in zip(metrics, row[len(groups) :], strict=True)
            ]
            for row in rows
        }
        assert (len(rows), found) == (len(wanted), wanted), (metrics, groups, filters)
    assert sum(len(wanted) for *_, wanted in cases()) > 1_000

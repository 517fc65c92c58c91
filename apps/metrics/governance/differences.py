"""What changes from one version of a model to another, in words, and whether it lets anyone see more."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel

from apps.core.actor import Sensitivity
from apps.metrics.governance import wording
from apps.metrics.governance.reliance import Reliance
from apps.metrics.planning.approving import column_levels
from apps.metrics.semantic import Prepared, read_model
from apps.metrics.semantic.formulas import Formula
from apps.metrics.semantic.members import Column, Metric, Table

MOST_RECORDED = 200
MEMBERS = {"entities": "entity", "dimensions": "dimension", "measures": "measure", "joins": "join"}


@dataclass(frozen=True)
class Difference:
    text: str
    loosens: bool = False
    metric: str = ""


class Use(NamedTuple):
    """A way in which a query can learn of a column."""

    subject: str
    how: tuple[object, ...]
    """The same for two that tell the same, whatever their names."""
    sensitivity: Sensitivity


def between(old: Prepared | None, new: Prepared) -> list[Difference]:
    """Loosenings come first. A first version has no limit to lift but the list of functions."""
    before = old or Prepared(read_model({}), new.dialect, {})
    found = [
        *_new_functions(before, new),
        *(_loosenings(old, new) if old else ()),
        *_metrics(before, new),
        *_settings("The model", before.model, new.model, {"tables", "metrics"}),
        *_tables(before, new),
    ]
    return list(dict.fromkeys(found))


def summary(found: list[Difference]) -> dict[str, Any]:
    """As the ledger keeps it."""
    return {
        "loosened": [one.text for one in found if one.loosens][:MOST_RECORDED],
        "differences": [one.text for one in found if not one.loosens][:MOST_RECORDED],
    }


def _metrics(old: Prepared, new: Prepared) -> Iterator[Difference]:
    was, now = Reliance(old), Reliance(new)
    for key in sorted(old.metrics.keys() - new.metrics.keys()):
        yield Difference(f"The metric {(name := old.metrics[key].spec.name)} is removed.", metric=name)
    for key, metric in new.metrics.items():
        name, earlier = metric.spec.name, old.metrics.get(key)
        if earlier is None:
            yield Difference(f"The metric {name} is new: {metric.definition}", metric=name)
            continue
        if earlier.definition != metric.definition:
            yield Difference(f"The metric {name} was: {earlier.definition} It is now: {metric.definition}", metric=name)
        elif was.of_metric(earlier).logic != now.of_metric(metric).logic:
            yield Difference(
                f"The metric {name} may give other numbers: something it is made from changes.", metric=name
            )
        worded = {"measure", "numerator", "denominator", "expr", "inputs", "input", "filter", "window", "type"}
        skipped = worded if earlier.definition != metric.definition else set()
        for one in _settings(f"The metric {name}", earlier.spec, metric.spec, skipped):
            yield Difference(one.text, metric=name)


def _tables(old: Prepared, new: Prepared) -> Iterator[Difference]:
    for key in sorted(old.tables.keys() - new.tables.keys()):
        yield Difference(f"The table {old.tables[key].name} is removed.")
    for key, table in new.tables.items():
        earlier = old.tables.get(key)
        if earlier is None:
            yield Difference(f"The table {table.name} is new. It reads {', '.join(table.physical) or 'no table'}.")
        else:
            yield from _settings(f"The table {table.name}", earlier.spec, table.spec, {*MEMBERS, "row_constraints"})
            yield from _members(earlier, table)
            for column, (_, kind) in table.catalogued.items():
                if column in table.columns and (was := earlier.catalogued.get(column, ("", kind))[1]) != kind:
                    yield Difference(f"The column {table.name}.{column} is taken to be {kind}, and no longer {was}.")
        rules, known = table.spec.row_constraints, earlier.spec.row_constraints if earlier else []
        for verb, some, others in (("goes", known, rules), ("is new", rules, known)):
            for rule in (rule for rule in some if rule not in others):
                yield Difference(f"A row constraint on {table.name} {verb}: {wording.constraint(rule)}")


def _members(old: Table, new: Table) -> Iterator[Difference]:
    for part, noun in MEMBERS.items():
        was, now = ({one.name or one.to: one for one in getattr(table.spec, part)} for table in (old, new))
        yield from (Difference(f"The {noun} {new.name}.{name} is removed.") for name in was if name not in now)
        for name, member in now.items():
            subject = f"The {noun} {new.name}.{name}"
            if name in was:
                yield from _settings(subject, was[name], member, set())
            else:
                given = wording.value(member.model_dump(exclude_defaults=True, exclude={"name"}))
                yield Difference(f"{subject} is new ({given})." if given != "none" else f"{subject} is new.")


def _settings(subject: str, old: BaseModel, new: BaseModel, skipped: set[str]) -> Iterator[Difference]:
    was, now = old.model_dump(exclude=skipped), new.model_dump(exclude=skipped)
    for key, value in now.items():
        if value != was[key]:
            words = "any" if key.startswith("allowed_") else "none"
            before, after = (words if one is None else wording.value(one) for one in (was[key], value))
            yield Difference(f"{subject} changes its {key.replace('_', ' ')} from {before} to {after}.")


def _loosenings(old: Prepared, new: Prepared) -> Iterator[Difference]:
    texts = [
        *_lowered(old, new),
        *_exposed(old, new),
        *_unconstrained(old, new),
        *_newly_allowed(old, new),
        *_forgotten(old, new),
    ]
    return (Difference(text, loosens=True) for text in texts)


def _new_functions(old: Prepared, new: Prepared) -> Iterator[Difference]:
    was, now = ({name.lower() for name in one.model.functions} for one in (old, new))
    for name in sorted(now - was):
        yield Difference(f"The model may call the function {name}, and Cortex cannot tell what it does.", loosens=True)


def _twins(other: Prepared, table: Table) -> Iterator[Table]:
    """The other version's tables over the same data, so that renaming one, or adding it again, hides nothing."""
    names = _last_names(table.physical)
    return (one for one in other.tables.values() if one.name == table.name or names & _last_names(one.physical))


def _last_names(physical: Iterable[str]) -> set[str]:
    return {name.rpartition(".")[2].lower() for name in physical}


def _lowered(old: Prepared, new: Prepared) -> Iterator[str]:
    def compare(subject: str, was: Sensitivity, now: Sensitivity) -> Iterator[str]:
        if now < was:
            yield f"{subject} is {now.label}, and no longer {was.label}."

    before, after = _guarded(old), _guarded(new)
    kept = {
        one.name
        for one in new.tables.values()
        for was in _twins(old, one)
        if (was.name, was.source) == (one.name, one.source)
    }
    for table in new.tables.values():
        for twin in _twins(old, table):
            yield from compare(f"The table {table.name}", twin.sensitivity, table.sensitivity)
            is_same = table.source == twin.source
            stood_together = twin.name != table.name and {twin.name, table.name} <= kept
            for column, was in twin.column_sensitivity.items():
                yield from compare(f"The column {table.name}.{column}", was, table.sensitivity_of(column))
            for column, was in (twin.column_sensitivity if stood_together else before[twin]).items():
                now = max(table.sensitivity, after[table].get(column, Sensitivity.PUBLIC))
                yield from compare(f"The column {table.name}.{column}", was, now)
                if not is_same and (table.spec.sql or twin.spec.sql) and was > table.sensitivity:
                    yield f"The SQL of {table.name} could give the {was.label} column {column} another name."
            for key, dimension in table.dimensions.items():
                if (earlier := twin.dimensions.get(key)) and key not in twin.column_sensitivity:
                    yield from compare(f"The dimension {table.name}.{key}", earlier.sensitivity, dimension.sensitivity)
    for former, metric in _successions(old, new):
        yield from compare(f"The metric {metric.spec.name}", former.sensitivity, metric.sensitivity)


def _guarded(model: Prepared) -> dict[Table, dict[str, Sensitivity]]:
    """The columns that are above their table, as a person's own SQL finds them: by all that is made from each."""
    return {
        table: table.column_sensitivity
        | {column: level for column, level in sorted(levels.items()) if level > table.sensitivity}
        for table, levels in column_levels(model).items()
    }


def _exposed(old: Prepared, new: Prepared) -> Iterator[str]:
    """A further, plainer use of a column loosens it, even while the guarded one stays."""
    guarded, known = _guarded(old), _uses(old)
    for (table, column), uses in _uses(new).items():
        twins = list(_twins(old, table))
        was = max((guarded[twin].get(column, Sensitivity.PUBLIC) for twin in twins), default=Sensitivity.PUBLIC)
        earlier = [use for twin in twins for use in known.get((twin, column), ())]
        for use in (use for use in uses if use.sensitivity < was):
            if not any(one.how == use.how and one.sensitivity <= use.sensitivity for one in earlier):
                yield f"{use.subject} is {use.sensitivity.label}, but reads the {was.label} {table.name}.{column}."


def _uses(model: Prepared) -> dict[tuple[Table, str], list[Use]]:
    made: list[tuple[Formula | None, Table, Use]] = []
    for table in model.tables.values():
        for one in table.dimensions.values():
            use = Use(
                f"The dimension {table.name}.{one.spec.name}", (one.formula.text, one.spec.grain), one.sensitivity
            )
            made.append((one.formula, table, use))
    for metric in model.metrics.values():
        for leaf in metric.leaves:
            formulas = [leaf.measure.formula, *leaf.measure.filters, *leaf.filters]
            how = (leaf.measure.spec.agg, *(formula and formula.text for formula in formulas))
            use = Use(f"The metric {metric.spec.name}", how, metric.sensitivity)
            made += [(formula, leaf.measure.table, use) for formula in formulas]
    found = defaultdict(list)
    for formula, table, use in made:
        for column in model.reads(formula, table) if formula else ():
            if isinstance(column, Column):
                found[column.table, column.name.lower()].append(use)
    return found


def _successions(old: Prepared, new: Prepared) -> Iterator[tuple[Metric, Metric]]:
    """Each metric after the one of its name, or else after one that gave the same numbers under another."""
    was, now = Reliance(old), Reliance(new)
    alike = {was.of_metric(metric).logic: metric for metric in old.metrics.values()}
    for key, metric in new.metrics.items():
        if former := old.metrics.get(key) or alike.get(now.of_metric(metric).logic):
            yield former, metric


def _forgotten(old: Prepared, new: Prepared) -> Iterator[str]:
    """Otherwise the next version could bring the table back without its limits, as if it were new."""
    for table, guarded in _guarded(old).items():
        if (table.rules or guarded or table.sensitivity) and not any(_twins(new, table)):
            yield f"The row constraints and sensitivities of {table.name} go with the table."


def _unconstrained(old: Prepared, new: Prepared) -> Iterator[str]:
    """A caller sees the rows of any constraint that is for them, so a further constraint loosens too."""
    was, now = Reliance(old), Reliance(new)
    for table in new.tables.values():
        for twin in (twin for twin in _twins(old, table) if twin.rules):
            if not table.rules:
                yield f"Every reader sees all rows of {table.name}, which row constraints limited."
            elif added := [rule for rule in table.spec.row_constraints if rule not in twin.spec.row_constraints]:
                yield from (f"More rows of {table.name} may be seen: {wording.constraint(rule)}" for rule in added)
            elif not now.of_rules(table).logic <= was.of_rules(twin).logic:
                yield f"Something that the row constraints of {table.name} test is defined differently."


def _newly_allowed(old: Prepared, new: Prepared) -> Iterator[str]:
    for former, metric in _successions(old, new):
        for verb, limit in (("grouped", "allowed_groups"), ("filtered", "allowed_filters")):
            was, now = _allowed(former, limit), _allowed(metric, limit)
            if was is not None and (now is None or now - was):
                more = "any dimension" if now is None else ", ".join(sorted(now - was))
                yield f"The metric {metric.spec.name} may now be {verb} by {more}."


def _allowed(metric: Metric, limit: str) -> set[str] | None:
    limits = [getattr(leaf, limit) for leaf in metric.leaves]
    named = [{field.name for field in fields} for fields in limits if fields is not None]
    return set.intersection(*named) if named else None

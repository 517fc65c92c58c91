"""A form for each kind of member. It writes only what was changed, so keys that it does not offer are kept."""

import re
from collections.abc import Iterable
from typing import Any, ClassVar, get_args

from django import forms
from unfold import widgets

from apps.core.errors import CortexError
from apps.metrics.semantic import format as written
from apps.web.forms import LinesField

Member = dict[str, Any]
CONDITIONS = "SQL conditions that must all hold, one on each line, such as status = 'paid'."


def text(hint: str = "", *, required: bool = False, label: str | None = None) -> forms.CharField:
    return forms.CharField(label=label, required=required, help_text=hint, widget=widgets.UnfoldAdminTextInputWidget)


def lines(hint: str, label: str | None = None) -> LinesField:
    return LinesField(
        label=label, required=False, help_text=hint, widget=widgets.UnfoldAdminTextareaWidget({"rows": 2})
    )


def choice(values: Iterable[str], hint: str = "", *, blank: str | None = None, label: str | None = None) -> forms.Field:
    options = [*([] if blank is None else [("", blank)]), *((value, value.replace("_", " ")) for value in values)]
    widget = widgets.UnfoldAdminSelectWidget
    return forms.ChoiceField(label=label, choices=options, required=blank is None, help_text=hint, widget=widget)


def names(values: Iterable[str], hint: str = "") -> forms.Field:
    options = [("", ""), *((value, value) for value in dict.fromkeys(values))]
    return forms.ChoiceField(choices=options, help_text=hint, widget=widgets.UnfoldAdminSelectWidget)


def sensitivity() -> forms.Field:
    hint = "Only those with this clearance can use it. The connector's own sensitivity counts too."
    return choice(get_args(written.Level)[1:], hint, blank="as what it is made from")


class MemberForm(forms.Form):
    part: ClassVar[str]
    """The list that holds such members."""
    in_table: ClassVar[bool] = True

    def __init__(self, data: Any, member: Member, definition: Member, groups: Iterable[str]) -> None:
        self.member, self.groups = member, list(groups)
        self.tables = [table["name"] for table in definition.get("tables", [])]
        self.metrics = [metric["name"] for metric in definition.get("metrics", [])]
        self.measures = [
            f"{table['name']}.{measure['name']}"
            for table in definition.get("tables", [])
            for measure in table.get("measures", [])
        ]
        super().__init__(data, initial={name: _on_one_line(value) for name, value in self.shown(member).items()})
        self.fields.update(self.offered())
        for name, field in self.fields.items():
            _offer_as_spelt(field, self.initial.get(name))

    def offered(self) -> dict[str, forms.Field]:
        raise NotImplementedError

    def shown(self, member: Member) -> Member:
        return dict(member)

    def stored(self, name: str, value: Any) -> Any:
        return value

    def edited(self) -> Member:
        member = dict(self.member)
        for name, value in self.cleaned_data.items():
            if value in (None, "", []):
                if self.initial.get(name):
                    member.pop(name, None)
            elif value != self.initial.get(name) or name not in member:
                member[name] = self.stored(name, value)
        return member

    def refuse(self, refusal: CortexError) -> None:
        """Beside its field if it concerns this member, and otherwise with the name of the member that it concerns."""
        own = f"{self.part}.{self.cleaned_data.get('name')}."
        for error in refusal.extra.get("errors") or [{"field": "", "message": refusal.detail}]:
            if (field := error["field"].partition(own)[2]) in self.fields:
                self.add_error(field, error["message"])
            else:
                self.add_error(None, ": ".join(filter(None, [error["field"], error["message"]])))


def _on_one_line(value: Any) -> Any:
    """A text box drops line breaks, and in a list each would start another item."""
    if isinstance(value, list):
        return list(map(_on_one_line, value))
    return " ".join(line.strip() for line in value.strip().splitlines()) if isinstance(value, str) else value


def _offer_as_spelt(field: forms.Field, present: Any) -> None:
    """YAML may spell a choice in another way, as `total` for `orders.total`."""
    if isinstance(field, forms.ChoiceField):
        missing = [value for value in written.listed(present) if not field.valid_value(value)]
        field.choices = [*field.choices, *((value, value) for value in missing)]  # type: ignore[misc]


def _described() -> dict[str, forms.Field]:
    return {
        "name": text("Letters, digits and underscores.", required=True),
        "label": text("Shown in place of the name."),
        "description": text(),
    }


def _pairs(given: list[str], example: str) -> list[tuple[str, str]]:
    split = [line.partition("=") for line in given]
    if not all(left.strip() and right.strip() for left, _, right in split):
        raise forms.ValidationError(f"Write each line as {example}.")
    return [(left.strip(), right.strip()) for left, _, right in split]


class TableForm(MemberForm):
    part, in_table = "tables", False

    def offered(self) -> dict[str, forms.Field]:
        return _described() | {
            "table": text("As table or schema.table. If empty, the name.", label="Table in the warehouse"),
            "key": lines("The columns that tell its rows apart, one on each line."),
            "time": text("The time dimension that dates its rows, if it has several."),
            "sensitivity": sensitivity(),
        }


class DimensionForm(MemberForm):
    part = "dimensions"

    def offered(self) -> dict[str, forms.Field]:
        return _described() | {
            "expr": text("If empty, the column of that name.", label="Column or SQL expression"),
            "type": choice(get_args(written.ValueType), blank="as the column"),
            "grain": choice(get_args(written.Grain), "For a time: the finest that means anything.", blank="any"),
            "sensitivity": sensitivity(),
        }


class MeasureForm(MemberForm):
    part = "measures"

    def offered(self) -> dict[str, forms.Field]:
        share = forms.FloatField(
            required=False, help_text="For a percentile: from 0 to 1.", widget=widgets.UnfoldAdminDecimalFieldWidget
        )
        return _described() | {
            "agg": choice(get_args(written.Aggregation), label="Aggregation"),
            "expr": text(
                "If empty, the column of that name, or every row for a count.", label="Column or SQL expression"
            ),
            "percentile": share,
            "filter": lines(CONDITIONS),
            "unit": text("Such as items."),
            "currency": text("Such as EUR."),
            "currency_column": text("If the currency differs from row to row."),
            "sensitivity": sensitivity(),
        }


class JoinForm(MemberForm):
    part = "joins"
    EXAMPLE = "customer_id = id"

    def offered(self) -> dict[str, forms.Field]:
        return {
            "to": names(self.tables),
            "cardinality": choice(get_args(written.Join.model_fields["cardinality"].annotation)),
            "keys": lines(f"This table's column and the other's, as {self.EXAMPLE}. One pair on each line."),
            "condition": text("In place of keys: an SQL condition that names both tables."),
            "name": text("Such as origin, if the table is joined in more than one way.", label="Role"),
        }

    def shown(self, member: Member) -> Member:
        keys = [f"{own} = {other}" for own, other in member.get("keys", {}).items()]
        return {"cardinality": "many_to_one"} | member | {"keys": keys}

    def clean_keys(self) -> list[str]:
        return [" = ".join(pair) for pair in _pairs(self.cleaned_data["keys"], self.EXAMPLE)]

    def stored(self, name: str, value: Any) -> Any:
        return dict(_pairs(value, self.EXAMPLE)) if name == "keys" else value


class ColumnForm(MemberForm):
    part = "column_sensitivity"

    def offered(self) -> dict[str, forms.Field]:
        hint = "Whatever reads the column is as sensitive."
        return {"column": text(required=True), "sensitivity": choice(get_args(written.Level)[1:], hint)}


class ConstraintForm(MemberForm):
    part = "row_constraints"

    def offered(self) -> dict[str, forms.Field]:
        groups = forms.MultipleChoiceField(
            choices=[(name, name) for name in self.groups],
            required=False,
            help_text="Whom it lets see rows; with none, every reader. Those whom no constraint is for see no rows.",
            widget=widgets.UnfoldAdminCheckboxSelectMultipleWidget,
        )
        return {
            "groups": groups,
            "filter": lines(f"{CONDITIONS} With no filter and no field, they see all rows."),
            "field": text("A column or dimension that must match the caller, such as customers.region."),
            "attribute": text("The caller's attribute that the field must match, or groups for their groups."),
        }


class MetricForm(MemberForm):
    part, in_table = "metrics", False
    INPUTS = {"numerator", "denominator", "input", "base", "converted"}
    EXAMPLE = "earlier = revenue, 1 month"

    def offered(self) -> dict[str, forms.Field]:
        made = [*(name for name in self.metrics if name != self.member.get("name")), *self.measures]
        particular: dict[str, dict[str, forms.Field]] = {
            "simple": {"measure": names(self.measures)},
            "ratio": {"numerator": names(made), "denominator": names(made)},
            "derived": {
                "expr": text("Over other metrics, such as revenue - refunded.", required=True, label="Formula"),
                "inputs": lines(f"A name for a metric in an earlier period, as {self.EXAMPLE}."),
            },
            "cumulative": {
                "input": names(made),
                "window": text("Such as 7 days. With neither this nor a period, all time."),
                "grain_to_date": choice(get_args(written.Grain)[4:], blank="none", label="Period to date"),
            },
            "conversion": {
                "base": names(made, "What comes first."),
                "converted": names(made, "What should follow."),
                "entity": text("What both must have in common, such as customer.", required=True),
                "window": text("Such as 30 days."),
            },
            "custom": {
                "table": names(self.tables),
                "expr": text("With its own aggregates, such as MAX(total) - MIN(total).", required=True, label="SQL"),
            },
        }
        return {
            **_described(),
            **particular[self.member.get("type", "simple")],
            "filter": lines(CONDITIONS),
            "unit": text(),
            "currency": text("If empty, that of what it is made from."),
            "owners": lines("User names or group:NAME, one on each line. They are told when it breaks."),
            "allowed_dimensions": lines("One on each line. If empty, any."),
            "allowed_filters": lines("One on each line. If empty, the allowed dimensions."),
            "sensitivity": sensitivity(),
        }

    def shown(self, member: Member) -> Member:
        inputs = {name: member[name]["name"] for name in self.INPUTS & member.keys()}
        return member | inputs | {"inputs": list(map(_input_line, member.get("inputs", [])))}

    def clean_inputs(self) -> list[str]:
        _pairs(self.cleaned_data["inputs"], self.EXAMPLE)
        return self.cleaned_data["inputs"]

    def stored(self, name: str, value: Any) -> Any:
        if name == "inputs":
            known = {one.get("alias", one["name"]): one for one in self.member.get("inputs", [])}
            parts = [
                (alias, *re.split(r"\s*,\s*", rest, maxsplit=1), None) for alias, rest in _pairs(value, self.EXAMPLE)
            ]
            return [known.get(alias, {}) | {"alias": alias, "name": of, "offset": by} for alias, of, by, *_ in parts]
        return self.member.get(name, {}) | {"name": value} if name in self.INPUTS else value


def _input_line(given: Member) -> str:
    offset = f", {given['offset']}" if "offset" in given else ""
    return f"{given.get('alias', given['name'])} = {given['name']}{offset}"


FORMS: dict[str, type[MemberForm]] = {
    "table": TableForm,
    "dimension": DimensionForm,
    "measure": MeasureForm,
    "join": JoinForm,
    "sensitive column": ColumnForm,
    "row constraint": ConstraintForm,
    "metric": MetricForm,
}

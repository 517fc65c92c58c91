"""A form drawn from a workflow's input schema. It only reads what was typed: the engine checks that by the schema."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils import timezone
from django.utils.text import capfirst

from apps.core import jsontext
from apps.core.errors import CortexError

DEEPEST = 4
MOST_FIELDS = 300
"""Deeper objects, and what comes after so many fields, are typed as JSON."""
MOST_ROWS = 50
LONGEST_LINE = 200
SCALARS = ("string", "integer", "number", "boolean")

BLANK: Any = object()


class ChoiceField(forms.ChoiceField):
    """Its values can be of any JSON type."""

    def __init__(self, values: list[Any], initial: Any, **options: Any) -> None:
        self.values = {_key(value): value for value in values}
        choices = [("", "Choose" if options["required"] else "Not given"), *_choices(values)]
        super().__init__(choices=choices, initial=None if initial is None else _key(initial), **options)

    def clean(self, value: Any) -> Any:
        return self.values.get(super().clean(value), BLANK)


class ChoicesField(forms.MultipleChoiceField):
    def __init__(self, values: list[Any], initial: Any, **options: Any) -> None:
        self.values = {_key(value): value for value in values}
        chosen = list(map(_key, initial)) if isinstance(initial, list) else []
        super().__init__(choices=list(_choices(values)), initial=chosen, widget=forms.CheckboxSelectMultiple, **options)

    def clean(self, value: Any) -> list[Any]:
        return [self.values[key] for key in super().clean(value)]


class LinesField(forms.CharField):
    def __init__(self, item: forms.Field, initial: Any, **options: Any) -> None:
        self.item, options["help_text"] = item, f"{options['help_text']} One on each line.".strip()
        lines = "\n".join(map(_key, initial)) if isinstance(initial, list) else ""
        super().__init__(initial=lines, widget=forms.Textarea({"rows": 3}), **options)

    def clean(self, value: Any) -> list[Any]:
        items = []
        for line in filter(None, map(str.strip, super().clean(value).splitlines())):
            try:
                items.append(_as_json(self.item.clean(line)))
            except ValidationError as error:
                raise ValidationError(f"{line[:50]!r}: {error.messages[0]}") from None
        return items


class JsonField(forms.CharField):
    def __init__(self, initial: Any, **options: Any) -> None:
        options["help_text"] = f"{options['help_text']} As JSON.".strip()
        written = "" if initial is None else jsontext.dumps(initial)
        super().__init__(initial=written, widget=forms.Textarea({"rows": 3}), **options)

    def clean(self, value: Any) -> Any:
        try:
            return jsontext.parse_request(text.encode()) if (text := super().clean(value)) else BLANK
        except CortexError:
            raise ValidationError('Give JSON, such as "text", 12.5, [1, 2] or {"name": true}.') from None


@dataclass
class Part:
    """A field, or a group of parts: an object's members, or the rows of a list of objects."""

    name: str
    label: str
    is_required: bool
    help_text: str = ""
    bound: forms.BoundField | None = None
    parts: dict[str | int, "Part"] = field(default_factory=dict)
    is_list: bool = False
    errors: list[str] = field(default_factory=list)
    sent: dict[str, "Part"] = field(default_factory=dict)
    """Its parts by their places in the inputs, which empty rows do not count toward."""

    @property
    def members(self) -> list["Part"]:
        return list(self.parts.values())

    @property
    def has_room(self) -> bool:
        return self.is_list and len(self.parts) < MOST_ROWS

    def value(self, cleaned: dict[str, Any]) -> Any:
        """`BLANK` if nothing was typed in it."""
        if self.bound is not None:
            value = _as_json(cleaned[self.name])
            return BLANK if value == [] else value
        given = {key: value for key, part in self.parts.items() if (value := part.value(cleaned)) is not BLANK}
        self.sent = {str(place if self.is_list else key): self.parts[key] for place, key in enumerate(given)}
        if not given and not self.is_required:
            return BLANK
        if self.is_list:
            return list(given.values())
        lists = [key for key, part in self.parts.items() if part.is_required and part.takes_list]
        return given | {key: [] for key in lists if key not in given}

    @property
    def takes_list(self) -> bool:
        return self.bound is not None and isinstance(self.bound.field, LinesField | ChoicesField)


class InputForm(forms.Form):
    """A post with `add` asks for another row of that list, and is not checked."""

    use_required_attribute = False

    def __init__(self, schema: dict[str, Any], data: QueryDict | None) -> None:
        super().__init__(data)
        self._schema, self._adding = schema, self.data.get("add")
        described = self._resolved(schema)
        if described.get("properties") or described.get("additionalProperties") is False:
            self.root = self._group(described, Part("in", "", True), 0, is_demanded=True, default=None)
        else:
            anything = {"description": "The workflow does not describe any."}
            self.root = self._part(anything, "in", "Inputs", DEEPEST, (False, False), None)
        if self._adding:
            self.full_clean()
            self.errors.clear()

    def inputs(self) -> Any:
        """None if the form is to be shown again."""
        if self._adding or not self.is_valid():
            return None
        value = self.root.value(self.cleaned_data)
        return {} if value is BLANK else value

    def show_refusal(self, refusal: CortexError) -> None:
        for error in refusal.extra.get("errors") or [{"field": "", "message": refusal.detail}]:
            part, rest = self.root, error["field"].removeprefix("inputs") + "."
            while keys := [key for key in part.sent if rest.startswith(f".{key}.")]:
                key = max(keys, key=len)
                part, rest = part.sent[key], rest[len(key) + 1 :]
            if part.bound is not None and error["field"].startswith("inputs"):
                self.add_error(part.name, error["message"])
            else:
                part.errors.append(error["message"])

    def _part(self, schema: Any, name: str, label: str, depth: int, need: tuple[bool, bool], default: Any) -> Part:
        """`need` is whether its object requires it, and whether that object is itself sure to be sent."""
        schema = self._resolved(schema)
        default = schema.get("default") if default is None else default
        label, is_demanded = str(schema.get("title") or label), all(need)
        part = Part(name, label, need[0], str(schema.get("description") or ""))
        item = self._resolved(schema.get("items")) if _type(schema) == "array" else {}
        if depth < DEEPEST and len(self.fields) < MOST_FIELDS:
            if schema.get("properties"):
                return self._group(schema, part, depth, is_demanded=is_demanded, default=default)
            if item.get("properties"):
                return self._rows(item, part, depth, default)
        options = {"label": label, "help_text": part.help_text, "required": is_demanded, "initial": default}
        self.fields[name] = _field(schema, item, options)
        if not isinstance(self.fields[name], ChoicesField):
            self.fields[name].widget.attrs["class"] = "cx-input"
        part.bound = self[name]
        return part

    def _group(self, schema: dict[str, Any], group: Part, depth: int, *, is_demanded: bool, default: Any) -> Part:
        for place, (key, member) in enumerate(schema.get("properties", {}).items()):
            need, label = (key in schema.get("required", ()), is_demanded), capfirst(key.replace("_", " "))
            given = default.get(key) if isinstance(default, dict) else None
            group.parts[key] = self._part(member, f"{group.name}-{place}", label, depth + 1, need, given)
        return group

    def _rows(self, item: dict[str, Any], rows: Part, depth: int, default: Any) -> Part:
        defaults = default if isinstance(default, list) else []
        count = max(len(defaults), 1)
        with suppress(ValueError):
            count = int(self.data.get(rows.name, count)) + (self._adding == rows.name)
        rows.is_list = True
        for place in range(min(count, MOST_ROWS)):
            if len(self.fields) < MOST_FIELDS:
                row = Part(f"{rows.name}-{place}", f"{rows.label} {place + 1}", False)
                given = defaults[place] if place < len(defaults) else None
                rows.parts[place] = self._group(item, row, depth + 1, is_demanded=False, default=given)
        return rows

    def _resolved(self, schema: Any) -> dict[str, Any]:
        """Follows a reference to the schema's own definitions, and takes X of "X or null"."""
        if not isinstance(schema, dict):
            return {}
        others = [one for one in schema.get("anyOf", ()) if one != {"type": "null"}]
        if len(others) == 1 and isinstance(others[0], dict):
            schema = others[0] | schema
        section, _, name = str(schema.get("$ref", "")).removeprefix("#/").partition("/")
        defined = self._schema.get(section, {}).get(name) if section in ("$defs", "definitions") else None
        return defined | schema if isinstance(defined, dict) else schema


def _type(schema: dict[str, Any]) -> str | None:
    kinds = schema.get("type")
    named = [kind for kind in (kinds if isinstance(kinds, list) else [kinds]) if kind != "null"]
    return named[0] if len(named) == 1 else None


def _field(schema: dict[str, Any], item: dict[str, Any], options: dict[str, Any]) -> forms.Field:
    if "enum" in item:
        return ChoicesField(item["enum"], **options | {"required": False})
    if _type(item) in SCALARS:
        return LinesField(_scalar(item, {"required": True, "initial": None}), **options | {"required": False})
    return _scalar(schema, options) if "enum" in schema or _type(schema) in SCALARS else JsonField(**options)


def _scalar(schema: dict[str, Any], options: dict[str, Any]) -> forms.Field:
    kind, form = _type(schema), schema.get("format")
    if "enum" in schema or kind == "boolean":
        return ChoiceField(schema.get("enum", [True, False]), **options)
    if kind != "string":
        return (forms.IntegerField if kind == "integer" else forms.DecimalField)(**options)
    if form == "date":
        return forms.DateField(widget=forms.DateInput({"type": "date"}), input_formats=["%Y-%m-%d"], **options)
    if form == "date-time":
        options["help_text"] = f"{options.get('help_text', '')} In {timezone.get_current_timezone_name()}.".strip()
        return forms.DateTimeField(widget=forms.DateTimeInput({"type": "datetime-local"}), **options)
    is_long = schema.get("maxLength", 0) > LONGEST_LINE
    return forms.CharField(widget=forms.Textarea({"rows": 3}) if is_long else forms.TextInput, **options)


def _as_json(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value.adjusted() < 30 and value == value.to_integral_value() else float(value)
    if isinstance(value, date | datetime):
        return value.isoformat()
    if isinstance(value, str):
        return value.replace("\r\n", "\n") or BLANK
    return BLANK if value is None else value


def _key(value: Any) -> str:
    return value if isinstance(value, str) else jsontext.dumps(value)


def _choices(values: list[Any]) -> Iterator[tuple[str, str]]:
    for value in values:
        yield _key(value), ("Yes" if value else "No") if isinstance(value, bool) else _key(value)

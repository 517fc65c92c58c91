"""The form field for one value of a JSON Schema."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.utils import timezone

from apps.core import jsontext
from apps.core.errors import CortexError

LONGEST_LINE = 200
LARGEST_NUMBER = 10**30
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
                items.append(as_json(self.item.clean(line)))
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


def type_of(schema: dict[str, Any]) -> str | None:
    kinds = schema.get("type")
    named = [kind for kind in (kinds if isinstance(kinds, list) else [kinds]) if kind != "null"]
    return named[0] if len(named) == 1 else None


def field_for(schema: dict[str, Any], item: dict[str, Any], options: dict[str, Any]) -> forms.Field:
    if "enum" in item:
        return ChoicesField(item["enum"], **options | {"required": False})
    if type_of(item) in SCALARS:
        return LinesField(_scalar(item, {"required": True, "initial": None}), **options | {"required": False})
    return _scalar(schema, options) if "enum" in schema or type_of(schema) in SCALARS else JsonField(**options)


def _scalar(schema: dict[str, Any], options: dict[str, Any]) -> forms.Field:
    kind, form = type_of(schema), schema.get("format")
    if "enum" in schema or kind == "boolean":
        return ChoiceField(schema.get("enum", [True, False]), **options)
    if kind != "string":
        limits = [MinValueValidator(-LARGEST_NUMBER), MaxValueValidator(LARGEST_NUMBER)]
        return (forms.IntegerField if kind == "integer" else forms.DecimalField)(validators=limits, **options)
    if form == "date":
        return forms.DateField(widget=forms.DateInput({"type": "date"}), input_formats=["%Y-%m-%d"], **options)
    if form == "date-time":
        options["help_text"] = f"{options.get('help_text', '')} In {timezone.get_current_timezone_name()}.".strip()
        return forms.DateTimeField(widget=forms.DateTimeInput({"type": "datetime-local"}), **options)
    is_long = schema.get("maxLength", 0) > LONGEST_LINE
    return forms.CharField(widget=forms.Textarea({"rows": 3}) if is_long else forms.TextInput, **options)


def as_json(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, str):
        return value.replace("\r\n", "\n") or BLANK
    return BLANK if value is None else value


def _key(value: Any) -> str:
    return value if isinstance(value, str) else jsontext.dumps(value)


def _choices(values: list[Any]) -> Iterator[tuple[str, str]]:
    for value in values:
        yield _key(value), ("Yes" if value else "No") if isinstance(value, bool) else _key(value)

"""Draws a type's `Config` as form fields, so that nobody types JSON."""

from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from django import forms
from pydantic.fields import FieldInfo
from unfold import widgets

from apps.connectors.kinds import Config
from apps.core.actor import Actor

PREFIX = "config."
SECRET = "secret:"  # noqa: S105 - marks a secret's name


class ListField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(self.spell(value)) if isinstance(value, list | dict) else value

    def spell(self, value: Any) -> list[str]:
        return value

    def clean(self, value: Any) -> Any:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class PairsField(ListField):
    def spell(self, value: Any) -> list[str]:
        return [f"{key}={SECRET + item['secret'] if isinstance(item, dict) else item}" for key, item in value.items()]

    def clean(self, value: Any) -> Any:
        pairs: dict[str, Any] = {}
        for number, line in enumerate(super().clean(value), start=1):
            key, equals, item = (part.strip() for part in line.partition("="))
            if not (key and equals):
                raise forms.ValidationError(f"Line {number} is not KEY=value or KEY=secret:NAME.")
            if key in pairs:
                raise forms.ValidationError(f"{key} is given twice.")
            pairs[key] = {"secret": item.removeprefix(SECRET).strip()} if item.startswith(SECRET) else item
        return pairs


def fields_for(config: type[Config], saved: dict[str, Any], actor: Actor) -> dict[str, forms.Field]:
    return {
        PREFIX + name: _field(name, info, saved)
        for name, info in sorted(config.model_fields.items(), key=lambda field: not field[1].is_required())
        if actor.is_operator or not _extra(info).get("operator_only")
    }


def settings_from(form: forms.BaseForm, saved: dict[str, Any]) -> dict[str, Any]:
    """What is left empty takes its default. What was not touched stays exact, even if a form cannot spell it."""
    settings = {key: value for key, value in saved.items() if PREFIX + key not in form.fields}
    for name, value in form.cleaned_data.items():
        if name.startswith(PREFIX):
            key = name.removeprefix(PREFIX)
            if key in saved and _lines(form[name].data) == _lines(form.fields[name].prepare_value(saved[key])):
                settings[key] = saved[key]
            elif value not in (None, "", [], {}):
                settings[key] = value
    return settings


def _extra(info: FieldInfo) -> dict[str, Any]:
    return info.json_schema_extra if isinstance(info.json_schema_extra, dict) else {}


def _lines(value: Any) -> list[str]:
    return str(value).splitlines()


def _field(name: str, info: FieldInfo, saved: dict[str, Any]) -> forms.Field:
    default = None if info.is_required() else info.get_default(call_default_factory=True)
    options: dict[str, Any] = {
        "label": info.title or name.replace("_", " ").capitalize(),
        "help_text": info.description or "",
        "required": info.is_required(),
        "initial": saved.get(name, default),
    }
    annotation = _without_none(info.annotation)
    shape = get_origin(annotation) or annotation
    if shape is bool:
        options["required"] = False
        return forms.BooleanField(widget=widgets.UnfoldBooleanSwitchWidget, **options)
    if shape is int:
        return forms.IntegerField(widget=widgets.UnfoldAdminIntegerFieldWidget, **options)
    if shape is Literal:
        values = {str(value): value for value in get_args(annotation)}
        choices = [(text, text) for text in ([""] if default is None else []) + list(values)]
        return forms.TypedChoiceField(
            choices=choices, coerce=values.__getitem__, widget=widgets.UnfoldAdminSelectWidget, **options
        )
    if shape in (list, dict):
        how = "One on each line." if shape is list else "One on each line, as KEY=value or KEY=secret:NAME."
        options["help_text"] = f"{options['help_text']} {how}".strip()
        kind = ListField if shape is list else PairsField
        return kind(widget=widgets.UnfoldAdminTextareaWidget({"rows": 3}), **options)
    if _extra(info).get("widget") == "textarea":
        return forms.CharField(widget=widgets.UnfoldAdminTextareaWidget({"rows": 8}), **options)
    return forms.CharField(widget=widgets.UnfoldAdminTextInputWidget, **options)


def _without_none(annotation: Any) -> Any:
    if get_origin(annotation) in (Union, UnionType):
        annotation = next(member for member in get_args(annotation) if member is not NoneType)
    return annotation.__origin__ if hasattr(annotation, "__metadata__") else annotation

"""The forms of the approvers' pages."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from apps.approvals.models import Approval
from apps.core import jsontext
from apps.core.errors import CortexError

MOST_FIELDS = 200


class ArgumentField(forms.CharField):
    """Text is typed as it is; a number, a list or an object as JSON. What is left alone keeps its exact value."""

    def __init__(self, name: str, arguments: dict[str, Any], schema: Any) -> None:
        self.name, self.before = name, {name: arguments[name]} if name in arguments else {}
        value = arguments.get(name, "")
        self.is_text = isinstance(value, str) if self.before else _takes_text(schema)
        shown = value if isinstance(value, str) else jsontext.dumps(value)
        widget = forms.Textarea({"rows": 4}) if len(shown) > 80 or not shown.isprintable() else forms.TextInput()
        super().__init__(label=name, initial=shown, required=False, strip=False, widget=widget)

    def clean(self, value: Any) -> dict[str, Any]:
        typed = _with_plain_line_ends(super().clean(value))
        if typed == _with_plain_line_ends(self.initial):
            return self.before
        if not typed:
            return {}
        try:
            return {self.name: typed if self.is_text else jsontext.parse_request(typed.encode())}
        except CortexError:
            raise ValidationError("Give a number such as 12.50, true or false, or JSON.") from None


class EditForm(forms.Form):
    def __init__(self, approval: Approval, data: Any) -> None:
        super().__init__(data)
        self._given = approval.arguments
        described = approval.definition.get("inputSchema", {}).get("properties", {})
        for place, name in enumerate(list({**self._given, **described})[:MOST_FIELDS]):
            self.fields[f"argument{place}"] = ArgumentField(name, self._given, described.get(name))
        self.fields["comment"] = forms.CharField(label="Why you changed it", max_length=2000, required=False)

    @property
    def arguments(self) -> dict[str, Any]:
        arguments = dict(self._given)
        for key, field in self.fields.items():
            if isinstance(field, ArgumentField):
                arguments |= self.cleaned_data[key]
                if not self.cleaned_data[key]:
                    arguments.pop(field.name, None)
        return arguments


class AbsenceForm(forms.Form):
    delegate = forms.CharField(max_length=100, help_text="The user name of the person who decides in your place.")
    first_day = forms.DateField(widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    last_day = forms.DateField(widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))


def _takes_text(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return True
    if "anyOf" in schema:
        return any(map(_takes_text, schema["anyOf"]))
    return "string" in schema.get("type", "string")


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")

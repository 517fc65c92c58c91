"""A tool's arguments as a form, drawn from its schema."""

from typing import Any

from django import forms

from apps.core import jsontext
from apps.core.errors import CortexError

MOST_FIELDS = 50


class JSONField(forms.CharField):
    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return jsontext.parse_request(text.encode()) if text else ""
        except CortexError:
            raise forms.ValidationError(self.error_messages["invalid"]) from None


class ArgumentsForm(forms.Form):
    """No field is required, since what the gate does without an argument is worth asking too."""

    def __init__(self, schema: dict[str, Any], data: Any) -> None:
        super().__init__(data, label_suffix="")
        properties = list(schema.get("properties", {}).items())[:MOST_FIELDS]
        self._names = {f"argument_{place}": name for place, (name, _) in enumerate(properties)}
        for key, (name, described) in zip(self._names, properties, strict=True):
            self.fields[key] = _field(name, described if isinstance(described, dict) else {})
        self.fields["json"] = JSONField(
            required=False,
            label="Arguments as JSON",
            help_text="The fields above are added to these.",
            widget=forms.Textarea({"rows": 4}),
            error_messages={"invalid": "This is not valid JSON."},
        )
        for field in self.fields.values():
            field.widget.attrs["class"] = "cx-input"

    def clean_json(self) -> dict[str, Any]:
        given = self.cleaned_data["json"] or {}
        if not isinstance(given, dict):
            raise forms.ValidationError('Give an object, such as {"order": "A-1"}.')
        return given

    @property
    def arguments(self) -> dict[str, Any]:
        typed = {name: self.cleaned_data[key] for key, name in self._names.items() if self.cleaned_data[key] != ""}
        return self.cleaned_data["json"] | typed


def _field(name: str, described: dict[str, Any]) -> forms.Field:
    options: dict[str, Any] = {"required": False, "label": name, "help_text": str(described.get("description", ""))}
    forms_of = [part for part in described.get("anyOf", [described]) if part != {"type": "null"}]
    shape = forms_of[0] if len(forms_of) == 1 and isinstance(forms_of[0], dict) else {}
    if values := shape.get("enum") or (shape.get("type") == "boolean" and [True, False]):
        choices = [(jsontext.dumps(value), jsontext.dumps(value).strip('"')) for value in values]
        return JSONField(
            widget=forms.Select(choices=[("", ""), *choices]), error_messages={"invalid": "Choose one."}, **options
        )
    if shape.get("type") == "string":
        return forms.CharField(strip=False, **options)
    is_number = shape.get("type") in ("number", "integer")
    expected = "Give a plain number, such as 1500.50." if is_number else 'Give JSON, such as ["a", "b"] or "text".'
    return JSONField(error_messages={"invalid": expected}, **options)

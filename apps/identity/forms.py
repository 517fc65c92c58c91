from datetime import timedelta
from typing import Any

from django import forms
from django.contrib.auth.forms import BaseUserCreationForm
from django.utils import timezone
from unfold import widgets

from apps.core.actor import Capability
from apps.core.fields import validate_name
from apps.core.models import Workspace
from apps.identity import attributes
from apps.identity.models import Account, Principal, Token


class AttributesField(forms.CharField):
    def __init__(self, purpose: str) -> None:
        hint = f"{purpose} One on each line, as region: North. Repeat a name to give it several values."
        super().__init__(required=False, help_text=hint, widget=widgets.UnfoldAdminTextareaWidget({"rows": 2}))

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(": ".join, attributes.pairs(value))) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for line in filter(str.strip, super().clean(value).splitlines()):
            name, colon, text = line.partition(":")
            if not colon:
                raise forms.ValidationError(f"{line.strip()!r} is not a name and a value, as in region: North.")
            found.setdefault(name.strip(), []).append(text)
        return found


class FirstRunForm(BaseUserCreationForm[Account]):
    username = forms.CharField(label="Your user name", max_length=100, validators=[validate_name])
    workspace = forms.CharField(
        label="Name of your first workspace",
        max_length=100,
        validators=[validate_name],
        help_text="Such as acme.",
    )

    class Meta:
        model = Account
        fields = ["username"]

    def validate_unique(self) -> None:
        """The operator may take over a name that a configuration file has already given to them."""


class WorkspaceForm(forms.Form):
    name = forms.CharField(max_length=100, validators=[validate_name], widget=widgets.UnfoldAdminTextInputWidget)
    kind = forms.ChoiceField(
        choices=Workspace.Kind.choices,
        widget=widgets.UnfoldAdminSelectWidget,
        help_text="A personal workspace has one person, who confirms their own agents' writes.",
    )


class TokenForm(forms.Form):
    label = forms.CharField(
        max_length=40,
        validators=[validate_name],
        widget=widgets.UnfoldAdminTextInputWidget,
        help_text="What will use it, such as editor.",
    )
    for_agent = forms.BooleanField(
        label="It is for an AI agent",
        required=False,
        initial=True,
        widget=widgets.UnfoldBooleanWidget,
        help_text="An agent reads what you may read. It can never approve, and can be suspended on its own.",
    )
    scopes = forms.MultipleChoiceField(
        choices=Capability.choices,
        initial=[Capability.READ, Capability.WRITE],
        widget=widgets.UnfoldAdminCheckboxSelectMultipleWidget,
    )
    days = forms.IntegerField(
        label="Days until it expires",
        min_value=1,
        max_value=366,
        initial=90,
        widget=widgets.UnfoldAdminIntegerFieldWidget,
    )

    def token_of(self, person: Principal) -> Token:
        given = self.cleaned_data
        expiry = timezone.now() + timedelta(days=given["days"])
        return Token(principal=person, label=given["label"], scopes=given["scopes"], expires_at=expiry)

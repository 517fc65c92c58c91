from typing import Any

from django import forms
from unfold import widgets

from apps.access import asking
from apps.core.actor import Actor


class AskForm(forms.Form):
    tool_name = forms.RegexField(
        asking.TOOL_NAME,
        label="Tool",
        strip=True,
        widget=widgets.UnfoldAdminTextInputWidget,
        help_text="Its name, as the refusal gave it.",
        error_messages={"invalid": "A tool's name has only letters, digits and the signs _ - ."},
    )
    principal = forms.ChoiceField(label="For", widget=widgets.UnfoldAdminSelectWidget)
    reason = forms.CharField(
        max_length=2000,
        widget=widgets.UnfoldAdminTextareaWidget({"rows": 3}),
        help_text="What you need it for, and for how long.",
    )

    def __init__(self, actor: Actor, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choice: Any = self.fields["principal"]
        choice.choices = [(principal.name, principal.label) for principal in asking.principals_of(actor)]


class ReviewForm(forms.Form):
    name = forms.CharField(max_length=100, widget=widgets.UnfoldAdminTextInputWidget)

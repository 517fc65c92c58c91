"""How the apps above add to a source's own page, in admin or not, and to the page that a citation opens."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.http import HttpRequest
from django.template.loader import render_to_string

from apps.core.actor import Actor
from apps.sources.models import Source, SourceVersion


class Panel(NamedTuple):
    template: str
    """Drawn outside any form, with `source`, `version` and a CSRF token."""
    context: Callable[[Actor, Source, SourceVersion | None], dict[str, Any] | None]
    """Given the cited version, if any. It checks the actor's rights, and returns None to show nothing."""
    is_buttons: bool = False
    """It goes in the row at the top of the page."""


in_admin: list[Panel] = []
on_citation: list[Panel] = []


def draw(request: HttpRequest, actor: Actor, source: Source, version: SourceVersion | None = None) -> dict[str, Any]:
    """The context that `sources/_added_buttons.html` and `sources/_added_sections.html` show."""
    drawn: dict[str, list[str]] = {"added_buttons": [], "added_sections": []}
    for panel in on_citation if version else in_admin:
        if (context := panel.context(actor, source, version)) is not None:
            html = render_to_string(panel.template, {"source": source, "version": version, **context}, request)
            drawn["added_buttons" if panel.is_buttons else "added_sections"].append(html)
    return drawn

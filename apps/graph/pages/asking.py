"""The pages read and write through the tools, so that grants count and all is recorded."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse

from apps.core.errors import CortexError, NotFound
from apps.core.registry import Output
from apps.gate import calling
from apps.gate.attempts import Done
from apps.web import members
from apps.web.pages import page

Result = TypeVar("Result", bound=Output)
View = Callable[..., HttpResponse]

PAGE = 20


def read(request: HttpRequest, tool: str, result: type[Result], **arguments: Any) -> Result:
    """An argument that a form left blank is left out."""
    given = {name: value for name, value in arguments.items() if value not in ("", None, [], [""])}
    return result.model_validate(calling.read(members.actor_of(request), tool, given))


def write(request: HttpRequest, tool: str, success: str, **arguments: Any) -> dict[str, Any] | None:
    """Tells the person how it went. None if it was refused."""
    try:
        outcome = calling.call(members.actor_of(request), tool, arguments)
    except CortexError as refusal:
        messages.error(request, refusal.detail)
        return None
    assert isinstance(outcome, Done), "a person's use of these tools is never held"
    messages.success(request, success)
    return outcome.result


def showing_refusals(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **parameters: Any) -> HttpResponse:
        try:
            return view(request, **parameters)
        except NotFound:
            raise Http404 from None
        except CortexError as refusal:
            response = page(request, "graph/refused.html", "This cannot be shown", refusal=refusal.detail)
            response.status_code = refusal.status
            return response

    return guarded


def offset_of(request: HttpRequest) -> int:
    text = request.GET.get("offset", "")
    return int(text) if text.isdecimal() and len(text) < 7 else 0


def paging(request: HttpRequest, total: int, size: int = PAGE) -> dict[str, int | None]:
    """For `graph/_paging.html`."""
    offset = offset_of(request)
    return {
        "first": offset + 1,
        "last": min(total, offset + size),
        "total": total,
        "earlier": max(0, offset - size) if offset else None,
        "later": offset + size if offset + size < total else None,
    }

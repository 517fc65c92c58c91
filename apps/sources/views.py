"""The page that a citation opens."""

from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from apps.core.errors import Denied, NotFound
from apps.gate import calling
from apps.sources import panels
from apps.sources.models import SourceVersion
from apps.sources.tools import LONGEST_READ, SourceText
from apps.web import members
from apps.web.pages import page


@require_safe
def version(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor = members.enter_workspace_of(request, SourceVersion, pk)
    start, end = (_offset(request.GET.get(name, "")) for name in ("start", "end"))
    first = max(0, start - LONGEST_READ // 2) if end > start else start
    try:
        read = calling.read(actor, "source_read", {"version_id": str(pk), "start": first, "length": LONGEST_READ})
    except NotFound:
        raise Http404 from None
    except Denied as refusal:
        raise PermissionDenied(refusal.detail) from None
    shown = SourceText.model_validate(read)
    begin, finish = start - first, max(start, end) - first
    parts = {"before": shown.text[:begin], "passage": shown.text[begin:finish], "after": shown.text[finish:]}
    cited = SourceVersion.objects.defer("text").select_related("source").get(pk=pk)
    parts |= panels.draw(request, actor, cited.source, cited)
    return page(request, "sources/version.html", shown.title, shown=shown, version_id=pk, **parts)


def _offset(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 12 else 0


urlpatterns = [path("sources/versions/<uuid:pk>/", version, name="source_version")]

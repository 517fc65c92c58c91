"""A member's own notices."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from apps.notices.models import Notice
from apps.web import members, navigation
from apps.web.pages import page


@require_http_methods(["GET", "POST"])
def notices(request: HttpRequest) -> HttpResponse:
    own = Notice.objects.visible_to(members.actor_of(request))
    unread = own.filter(read_at=None)
    if request.method == "POST":
        unread.update(read_at=timezone.now())
        return redirect("notices")
    words = request.GET.get("q", "").strip()
    shown = Paginator(own.filter(subject__icontains=words), 50).get_page(request.GET.get("page"))
    return page(request, "notices/notices.html", "Notices", notices=shown, words=words, unread=unread.count())


urlpatterns = [path("notices/", notices, name="notices")]

navigation.add("Inbox", 18, "Notices", "notifications", "notices")

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from apps.core.errors import Invalid
from apps.web.problems import problem_response


class RefuseNul(MiddlewareMixin):
    """PostgreSQL cannot compare with NUL, and any part of an address may end up in a filter."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if "%00" in request.get_full_path():
            return problem_response(Invalid("The address must not contain the NUL character."))
        return None

"""Cortex's refusals as Django's error pages."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import BadRequest, PermissionDenied
from django.http import Http404

from apps.core.errors import Denied, Invalid, NotFound


@contextmanager
def as_page_errors() -> Iterator[None]:
    try:
        yield
    except NotFound:
        raise Http404 from None
    except Denied as refusal:
        raise PermissionDenied(refusal.detail) from None
    except Invalid as refusal:
        raise BadRequest(refusal.detail) from None

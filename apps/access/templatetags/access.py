import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from django import template
from django.utils import formats, timezone

from apps.web.templatetags.cortex import as_fields, visible

register = template.Library()

TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")


@register.filter
def in_words(value: Any) -> str:
    """The value of a record's field, as an event spells it."""
    match value:
        case bool():
            return "yes" if value else "no"
        case None | "" | []:
            return "none"
        case dict():
            return as_fields(value)
        case list():
            return visible(", ".join(map(str, value)))
    # A time is text once it has been stored as JSON.
    if TIME.fullmatch(str(value)):
        with suppress(ValueError, OverflowError):
            return formats.date_format(timezone.localtime(datetime.fromisoformat(str(value))), "DATETIME_FORMAT")
    return visible(str(value))

from django import template

from apps.core import jsontext
from apps.queries import showing

register = template.Library()
register.filter(showing.figure)
register.filter("as_json", jsontext.dumps)


@register.filter
def percent(share: float) -> str:
    return f"{share:+.1%}"


@register.filter
def roughly(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"

from django import template
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from apps.graph.retrieval.results import Node
from apps.web.templatetags.cortex import visible

register = template.Library()


@register.filter
def entity_link(node: Node) -> SafeString:
    address = reverse("graph_entity", args=[node.id])
    return format_html('<a class="cx-link" href="{}"><bdi>{}</bdi></a>', address, visible(node.name))


@register.filter
def type_label(node: Node) -> SafeString:
    return format_html('<span class="cx-type" data-type="{0}">{0}</span>', node.type.value)


@register.filter
def in_words(predicate: str) -> str:
    return predicate.replace("_", " ")


@register.filter
def percent(confidence: float) -> str:
    return f"{confidence:.0%}"

"""A workflow's allowed connectors and sources, as a condition on sources."""

import re
from collections.abc import Iterator
from contextlib import suppress
from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.db.models import BooleanField, Expression, F, Func, Q, TextField, Value
from django.db.models.functions import Concat

from apps.connectors.models import Connector
from apps.core.actor import Actor

_WILDCARDS = str.maketrans("*?", "%_")


def allowed(actor: Actor, path: str = "") -> Q:
    """Sources that every layer of the actor's limits names."""
    lists = [limits.sources for limits in actor.limits if limits.sources is not None]
    return Connector.within_limits(actor, f"{path}connector__") & Q(*(_named_by(entries, path) for entries in lists))


def _named_by(entries: tuple[str, ...], path: str) -> Q:
    """Only * and ? stand for other characters, and case counts: a doubt must not widen what is allowed."""
    patterns = [re.sub(r"[\\%_]", r"\\\g<0>", entry).translate(_WILDCARDS) for entry in entries]
    external_id = F(f"{path}external_id")
    in_full = Concat(F(f"{path}connector__name"), Value("/"), external_id, output_field=TextField())
    return Q((f"{path}pk__in", list(_ids(entries)))) | _like(external_id, patterns) | _like(in_full, patterns)


def _like(text: F | Expression, patterns: list[str]) -> Q:
    any_of = Func(Value(patterns, ArrayField(TextField())), function="ANY")
    return Q(Func(text, any_of, arg_joiner=" LIKE ", function="", output_field=BooleanField()))


def _ids(entries: tuple[str, ...]) -> Iterator[UUID]:
    for entry in entries:
        with suppress(ValueError):
            yield UUID(entry)

"""Draws a dictionary from a warehouse table: a query through the gate, as the person who set it up."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from sqlglot import exp

from apps.adapters.warehouses.tables import Table
from apps.core import jobs
from apps.core.actor import Actor, Surface
from apps.core.errors import Conflict, CortexError, Denied, Invalid, RateLimited, Timeout, TooLarge, UpstreamDown
from apps.gate import calling
from apps.gate.attempts import Held
from apps.grants.models import Grant
from apps.graph.extraction import dictionaries, entries
from apps.graph.extraction.models import Dictionary
from apps.graph.extraction.patterns.findings import LONGEST_NAME
from apps.identity import actors
from apps.ledger import changes
from apps.metrics.governance import serving
from apps.metrics.governance.schemas import Schema
from apps.sources.models import Source

EVERY, AFTER_OUTAGE, WHILE_HELD = timedelta(days=1), timedelta(minutes=10), timedelta(seconds=20)


def request(dictionary: Dictionary) -> None:
    dictionaries.note(dictionary, draw_at=timezone.now())
    jobs.wake("apps.graph.extraction.tasks.draw", dictionary.pk, "sync")


def due() -> QuerySet[Dictionary]:
    return Dictionary.objects.filter(warehouse__isnull=False, draw_at__lte=timezone.now())


def reconsider(workspace_id: UUID) -> None:
    """After a change of masks or row constraints, each is its drawer's alone until it has been drawn again."""
    drawn = Dictionary.objects.filter(workspace=workspace_id, warehouse__isnull=False)
    for dictionary in drawn.select_related("source", "drawn_as"):
        if dictionary.source:
            dictionary.source.overwrite(readers=[dictionary.drawn_as.key] if dictionary.drawn_as else [])
        request(dictionary)


def draw(dictionary_id: UUID) -> None:
    claimed = timezone.now() + AFTER_OUTAGE
    if not due().filter(pk=dictionary_id).update(draw_at=claimed):
        return
    dictionary = Dictionary.objects.select_related("warehouse", "drawn_as").get(pk=dictionary_id)
    # A change made meanwhile has asked for another drawing, and this one must not undo it.
    unchanged = Dictionary.objects.filter(pk=dictionary_id, draw_at=claimed).select_for_update(no_key=True)
    try:
        if dictionary.drawn_as_id is None:
            raise Denied("The person whose rights it was drawn with is gone. Save it again.")
        actor = actors.load(dictionary.workspace_id, dictionary.drawn_as_id, Surface.WORKER)
        model = serving.named(serving.approved_for(actor), str(dictionary.warehouse))
        schema = Schema(model.model, actor)
        if not (table := schema.find(dictionary.table)):
            raise Invalid(f"{dictionary.drawn_as} may read no table {dictionary.table!r} of {dictionary.warehouse}.")
        result = _fetch(actor, dictionary, _statement(dictionary, table, schema.dialect))
        with transaction.atomic():
            if not unchanged.first():
                return
            if isinstance(result, UUID):
                waiting = "Its query waits for approval."
                dictionaries.note(dictionary, held_call=result, notice=waiting, draw_at=timezone.now() + WHILE_HELD)
            else:
                _keep(actor, dictionary, table, result, _why_private(dictionary, model, schema, table))
    except (UpstreamDown, Timeout, RateLimited) as outage:
        dictionaries.note(dictionary, notice=outage.detail)
    except CortexError as refusal:
        with transaction.atomic():
            if unchanged.first():
                dictionaries.withdraw(Actor.system(dictionary.workspace_id), dictionary)
                again = None if dictionary.held_call else timezone.now() + EVERY
                dictionaries.note(dictionary, held_call=None, notice=refusal.detail, draw_at=again)


def _statement(dictionary: Dictionary, table: Table, dialect: str) -> str:
    spelt = {column.name.lower(): column.name for column in table.columns}
    wanted = [dictionary.name_column, *dictionary.alias_columns, *dictionary.identifier_columns]
    if unknown := [name for name in wanted if name.lower() not in spelt]:
        raise Invalid(f"The table {table.external_id} has no column {unknown[0]!r}.")
    columns = [exp.column(spelt[name.lower()], quoted=True).as_(f"c{place}") for place, name in enumerate(wanted)]
    rows = exp.select(*columns).distinct().from_(exp.table_(table.name, table.schema, quoted=True))
    return rows.limit(entries.MOST_ENTRIES + 1).sql(dialect)


def _fetch(actor: Actor, dictionary: Dictionary, statement: str) -> dict[str, Any] | UUID:
    """The result, or the id of the call while it is held."""
    if not dictionary.held_call:
        outcome = calling.call(actor, "sql_query", {"model": str(dictionary.warehouse), "sql": statement})
        return outcome.call_id if isinstance(outcome, Held) else outcome.result
    state = calling.read(actor, "call_get", {"call_id": str(dictionary.held_call)})
    if state["status"] in ("held", "running"):
        return dictionary.held_call
    if not state["result"]:
        raise Conflict(f"Its query was held, and is {state['status']}. {state['detail'] or ''}".strip())
    return state["result"]


def _why_private(dictionary: Dictionary, model: serving.Approved, schema: Schema, table: Table) -> str:
    """Why its other readers might not have been given these rows."""
    ruled = (name for one in model.prepared.tables.values() if one.rules for name in one.physical)
    if any(schema.find(name) is table for name in ruled):
        return "the table has row constraints"
    masking = Grant.objects.filter(workspace=dictionary.workspace_id).exclude(sensitive_fields=[])
    if masking.filter(Q(connector=dictionary.warehouse) | Q(connector=None)).exists():
        return "a grant masks fields of the warehouse"
    return "its query needed approval" if dictionary.held_call else ""


def _keep(actor: Actor, dictionary: Dictionary, table: Table, result: dict[str, Any], why_private: str) -> None:
    if result["truncated"] or len(result["rows"]) > entries.MOST_ENTRIES:
        raise TooLarge(f"The table has more rows than the warehouse's row cap, or than {entries.MOST_ENTRIES:,}.")
    listed, aliases = [], len(dictionary.alias_columns)
    for row in result["rows"]:
        name, *others = (text if len(text := str(cell or "").strip()) <= LONGEST_NAME else "" for cell in row)
        if name:
            spellings = [list(filter(None, part)) for part in (others[:aliases], others[aliases:])]
            listed.append({"name": name, "aliases": spellings[0], "identifiers": spellings[1]})
    assert dictionary.drawn_as is not None
    assert table.version_id is not None
    with changes.refusals():
        checked = entries.checked(sorted(listed, key=str), dictionary.type)
    level = Source.objects.get(pk=result["citation"]["source_id"]).effective_sensitivity
    dictionaries.keep(
        actor,
        dictionary,
        checked,
        readers=[dictionary.drawn_as.key] if why_private else dictionary.readers,
        sensitivity=max(dictionary.sensitivity, level),
        drawn_from=[table.version_id],
    )
    notice = why_private and f"Only {dictionary.drawn_as} reads it, since {why_private}."
    again = None if dictionary.held_call else timezone.now() + EVERY  # approvers are not asked daily
    dictionaries.note(dictionary, held_call=None, notice=notice, draw_at=again)

from collections.abc import Iterator
from contextlib import contextmanager

from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.grants.models import Grant
from apps.graph.extraction import dictionaries, drawing, running
from apps.graph.extraction.models import Coverage, Dictionary
from apps.ledger import changes
from apps.ledger.changes import Change
from apps.metrics.models import SemanticModel
from apps.sources import publishing
from apps.sources.models import Source, SourceRule


@contextmanager
def follow_change(actor: Actor, change: Change) -> Iterator[None]:
    """Of the records that extraction reads, besides sources' text."""
    record, changed = change.record, {difference["field"] for difference in change.differences}
    if isinstance(record, Dictionary) and (change.after is None or record.warehouse_id):
        dictionaries.withdraw(actor, change.before or record)  # type: ignore[arg-type]
        record.source_id = None
    yield
    if isinstance(record, Dictionary):
        _follow_dictionary(actor, record, is_deleted=change.after is None)
    elif isinstance(record, Source) and "owner" in changed:
        running.queue(record.connector_id, [record.pk])
        running.wake(record.connector_id)
    elif isinstance(record, SourceRule) and (record.owner_id or "owner" in changed):
        Coverage.objects.filter(connector=record.connector_id).delete()
    elif isinstance(record, Connector) and "owner" in changed:
        Coverage.objects.filter(connector=record).delete()
    elif (isinstance(record, Grant) and record.sensitive_fields) or isinstance(record, SemanticModel):
        drawing.reconsider(actor.workspace_id)


def _follow_dictionary(actor: Actor, dictionary: Dictionary, *, is_deleted: bool) -> None:
    if not is_deleted:
        dictionaries.note(dictionary, held_call=None, notice="", draw_at=None)
        if dictionary.warehouse_id:
            drawing.request(dictionary)
        else:
            terms = {"readers": dictionary.readers, "sensitivity": dictionary.sensitivity}
            dictionaries.keep(actor, dictionary, dictionary.entries, **terms)  # type: ignore[arg-type]
    for connector_id in running.behind(actor.workspace_id):
        running.wake(connector_id)


changes.guards.append(follow_change)
publishing.subscribers.insert(0, running)  # ahead of search, whose embedding can take hours

"""Keeps each approved metric as a source, so that search finds it."""

from urllib.parse import urlencode

from django.conf import settings

from apps.connectors.kinds import Document, Listed, SourceKind
from apps.core.actor import Actor, Sensitivity
from apps.metrics.governance.reliance import Reliance
from apps.metrics.governance.schemas import Schema
from apps.metrics.models import ModelVersion
from apps.metrics.semantic import Prepared
from apps.metrics.semantic.members import Metric
from apps.sources import publishing
from apps.sources.publishing import Reading


def external_id(metric: str) -> str:
    return f"metrics/{metric}"


def publish(actor: Actor, version: ModelVersion, prepared: Prepared, schema: Schema) -> bool:
    """Returns whether there is new text. A metric over a table that is not catalogued has no source."""
    model, reliance = version.semantic_model, Reliance(prepared)
    connector, readings, levels = model.connector, [], {}
    for metric in prepared.metrics.values():
        tables = [schema.find(name) for table in reliance.of_metric(metric).tables for name in table.physical]
        drawn_from = {table.version_id for table in tables if table and table.version_id}
        if all(tables):
            name = external_id(metric.spec.name)
            # With no marker, a sync does not miss it among the tables.
            readings.append(Reading(Listed(name, ""), _document(metric, model.name), drawn_from=drawn_from))
            levels[name] = metric.sensitivity
    published = publishing.publish(connector, readings, actor=actor)
    sources = connector.sources.filter(kind=SourceKind.METRIC)
    # It only rises, since older versions stay. The tables that it is drawn from bring their own.
    for level in set(levels.values()) - {Sensitivity.PUBLIC}:
        lower = sources.filter(external_id__in=[name for name in levels if levels[name] == level])
        lower.exclude(sensitivity__gte=level).update(sensitivity=max(level, connector.sensitivity))
    gone = sources.filter(removed_at=None).exclude(external_id__in=levels).values_list("external_id", flat=True)
    publishing.withdraw(connector, list(gone), actor)
    return bool(published.added or published.updated)


def _document(metric: Metric, model: str) -> Document:
    spec, unit = metric.spec, metric.currency or metric.unit
    lines = [
        f"The metric {spec.name} of the model {model}. {spec.description}".strip(),
        metric.definition,
        *([f"Unit: {unit}."] if unit else []),
        *([f"Owned by {', '.join(spec.owners)}."] if spec.owners else []),
    ]
    uri = f"{settings.CORTEX_BASE_URL}/metrics/?{urlencode({'model': model, 'q': spec.name})}"
    return Document(spec.label or spec.name, "\n".join(lines), uri, kind=SourceKind.METRIC, document_type=spec.type)

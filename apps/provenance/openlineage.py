"""The ledger's runs as OpenLineage events, in the order in which they were sealed."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Case, F, Max, When

from apps.connectors.kinds import SourceKind
from apps.connectors.models import Connector
from apps.core.actor import Sensitivity
from apps.core.models import Workspace
from apps.ledger.models import Event, Position
from apps.sources.lineage import REPORTERS, Run
from apps.sources.models import CitationPolicy, Source, SourceVersion

SPEC = "https://openlineage.io/spec"
FACETS = {
    "dataSource": ("1-0-1", "DatasourceDatasetFacet"),
    "errorMessage": ("1-0-1", "ErrorMessageRunFacet"),
    "jobType": ("2-0-4", "JobTypeJobFacet"),
    "outputStatistics": ("1-0-2", "OutputStatisticsOutputDatasetFacet"),
    "processing_engine": ("1-1-1", "ProcessingEngineRunFacet"),
    "tags": ("1-0-0", "TagsDatasetFacet"),
    "version": ("1-0-1", "DatasetVersionDatasetFacet"),
}
MOST_SCANNED = 20_000
MOST_DATASETS = 5000

Json = dict[str, Any]


@dataclass(frozen=True)
class Batch:
    runs: list[tuple[int, list[Json]]]
    """Each run's position in the ledger, with its START event and the one that ends it."""
    position: int
    """How far the ledger has been looked at."""
    has_more: bool


def read(workspace_id: UUID, after: int, limit: int, ceiling: int) -> Batch:
    head = Position.objects.filter(workspace=workspace_id).aggregate(head=Max("number", default=0))["head"]
    reached = max(after, min(head, after + MOST_SCANNED))
    sealed = Event.objects.filter(
        reduce(or_, (reporter.events for reporter in REPORTERS)),
        position__workspace=workspace_id,
        position__number__range=(after + 1, reached),
    )
    which = Case(*(When(reporter.events, then=index) for index, reporter in enumerate(REPORTERS)))
    runs, datasets = [], 0
    for event in sealed.annotate(number=F("position__number"), reporter=which).order_by("number")[:limit]:
        run = REPORTERS[event.reporter].report(event)
        runs.append((event.number, run, event.at))
        datasets += len(run.inputs) + len(run.outputs)
        if len(runs) == limit or datasets >= MOST_DATASETS:
            reached = event.number
            break
    names = _Names(workspace_id, ceiling, {pk for _, run, _ in runs for pk in (*run.inputs, *run.outputs)})
    told = [(number, _events(run, at, names)) for number, run, at in runs if names.may_tell_of(run)]
    return Batch(told, reached, reached < head)


class _Names:
    """The datasets that may be named under a ceiling."""

    def __init__(self, workspace_id: UUID, ceiling: int, version_ids: Collection[UUID]) -> None:
        self.namespace = f"cortex://{Workspace.objects.get(pk=workspace_id).name}"
        nameable = Connector.objects.filter(workspace=workspace_id, sensitivity__lte=ceiling)
        self.connectors = dict(nameable.values_list("pk", "name"))
        cited = SourceVersion.objects.filter(pk__in=version_ids).defer("text", "places")
        versions = list(cited.select_related("source__connector", "source__ruling"))
        sources = {pk for version in versions for pk in (version.source_id, *version.source.derived_from)}
        low = Source.objects.alias(level=Source.term("sensitivity")).filter(level__lte=ceiling, connector__in=nameable)
        allowed = set(low.filter(pk__in=sources).values_list("pk", flat=True))
        self._datasets = {
            version.pk: self._dataset(version)
            for version in versions
            if allowed.issuperset([version.source_id, *version.source.derived_from])
            and version.source.effective("citation_policy") != CitationPolicy.DO_NOT_CITE
        }

    def may_tell_of(self, run: Run) -> bool:
        return run.connector_id is None or run.connector_id in self.connectors

    def datasets(self, version_ids: Collection[UUID]) -> list[Json]:
        return [self._datasets[pk] for pk in dict.fromkeys(version_ids) if pk in self._datasets]

    def _dataset(self, version: SourceVersion) -> Json:
        source = version.source
        namespace = f"{self.namespace}/{source.connector.name}"
        tags = {"kind": source.kind, "sensitivity": Sensitivity(source.effective_sensitivity).label}
        return {
            "namespace": namespace,
            # A query's result may be named after the query.
            "name": str(source.pk) if source.kind == SourceKind.QUERY_RESULT else source.external_id,
            "facets": _facets(
                dataSource={"name": source.connector.name, "uri": namespace},
                version={"datasetVersion": str(version.number)},
                tags={"tags": [{"key": key, "value": value, "source": "CORTEX"} for key, value in tags.items()]},
            ),
        }


def _events(run: Run, ended_at: datetime, names: _Names) -> list[Json]:
    inputs, outputs = names.datasets(run.inputs), names.datasets(run.outputs)
    if run.connector_id and run.written is not None:
        name = names.connectors[run.connector_id]
        inputs.append({"namespace": f"{names.namespace}/connectors/", "name": name})
        statistics = _facets(outputStatistics={"fileCount": run.written})
        outputs.append({"namespace": names.namespace, "name": name, "outputFacets": statistics})
    engine = _facets(processing_engine={"name": "Cortex", "version": settings.CORTEX_VERSION})
    error = _facets(errorMessage={"message": run.failure, "programmingLanguage": "python"}) if run.failure else {}
    job_type = _facets(jobType={"processingType": "BATCH", "integration": "CORTEX", "jobType": run.job_type})

    def event(event_type: str, at: datetime, facets: Json, written: list[Json]) -> Json:
        return {
            "eventType": event_type,
            "eventTime": at.isoformat(),
            "producer": _producer(),
            "schemaURL": f"{SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent",
            "run": {"runId": str(run.id), "facets": engine | facets},
            "job": {"namespace": names.namespace, "name": run.job, "facets": job_type},
            "inputs": inputs,
            "outputs": written,
        }

    return [event("START", run.started_at, {}, []), event("FAIL" if error else "COMPLETE", ended_at, error, outputs)]


def _facets(**facets: Json) -> Json:
    def schema(version: str, name: str) -> str:
        return f"{SPEC}/facets/{version}/{name}.json#/$defs/{name}"

    return {key: {"_producer": _producer(), "_schemaURL": schema(*FACETS[key]), **body} for key, body in facets.items()}


def _producer() -> str:
    return f"urn:cortex:{settings.CORTEX_VERSION}"

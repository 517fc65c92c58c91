"""dbt's semantic layer: the legacy YAML spec, the one that is embedded in models, and `semantic_manifest.json`."""

from pathlib import Path

from apps.metrics.importing.dbt import embedded, metrics, tables, validity
from apps.metrics.importing.dbt.project import Found, Project
from apps.metrics.importing.drafts import Draft
from apps.metrics.importing.entries import Entry, name_of


def read(path: Path, draft: Draft) -> None:
    project = Project(path, draft)
    semantic_models, written_metrics = project.section("semantic_models"), project.section("metrics")
    for found in project.section("models"):
        if embedded.is_semantic(found.value):
            with draft.attempt(found.file, name_of(found.value)):
                semantic_model, own_metrics = embedded.separate(Entry(found.value))
                semantic_models.append(found.holding(semantic_model))
                written_metrics += map(found.holding, own_metrics)
    implied: list[Found] = []
    windows: dict[str, validity.Window] = {}
    for found in semantic_models:
        with draft.attempt(found.file, name_of(found.value)):
            implied += map(found.holding, tables.add(project, found, windows))
    explicit = {name_of(found.value).lower() for found in written_metrics}
    written_metrics += [found for found in implied if name_of(found.value).lower() not in explicit]
    reader = metrics.Reader(project)
    for found in written_metrics:
        with draft.attempt(found.file, name_of(found.value)):
            reader.add(found)
    validity.join(draft, windows)
    for found in project.section("saved_queries"):
        draft.leave_out(found.file, name_of(found.value), "A saved query is not part of a model. Save it in Explorer.")

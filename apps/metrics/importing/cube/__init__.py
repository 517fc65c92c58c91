"""Cube's data models in YAML. A cube becomes a table, its measures metrics, and a view further names for them."""

from pathlib import Path

from apps.metrics.importing.cube import measures, tables, views
from apps.metrics.importing.cube.project import Project
from apps.metrics.importing.drafts import Draft


def read(path: Path, draft: Draft) -> None:
    project = Project(path, draft)
    shown = views.members(project)
    project.expose(member.source for member in shown)
    for cube in project.cubes.values():
        with draft.attempt(cube.file, cube.name):
            measures.add(project, cube, tables.add(project, cube))
    for member in shown:
        with draft.attempt(member.file, member.name):
            views.add(project, member)
    tables.drop_unreachable(project)

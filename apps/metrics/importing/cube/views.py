"""A view gives members of cubes further names, each reached along a stated path of joins."""

from collections.abc import Iterator
from dataclasses import dataclass

from apps.core.errors import Invalid
from apps.metrics.importing.cube.project import PRESENTATION, Cube, Member, Project, is_public
from apps.metrics.importing.cube.references import Rewriter
from apps.metrics.importing.cube.tables import key_of
from apps.metrics.importing.entries import Entry, name_of
from apps.metrics.semantic import format as written


@dataclass(frozen=True, slots=True)
class Shown:
    file: str
    name: str
    path: list[Cube]
    source: Member


def members(project: Project) -> list[Shown]:
    """Of the views that are open to all."""
    found: list[Shown] = []
    for view in project.views.values():
        with project.draft.attempt(view.file, view.name):
            if "access_policy" in view.entry:
                raise Invalid(
                    "A view's access policy cannot be kept, so nothing is imported through it. Members that are public "
                    "in their own cubes are open, as they are in Cube."
                )
            if not is_public(view.entry):
                raise Invalid("It is not public.")
            found += _of_view(project, view)
    return found


def _of_view(project: Project, view: Cube) -> Iterator[Shown]:
    draft = project.draft
    for value in view.entry.several("cubes"):
        path = value.get("join_path", value.get("joinPath")) if isinstance(value, dict) else value
        with draft.attempt(view.file, f"{view.name} ({path})"):
            yield from _included(project, view, Entry(value))
    named = {str(path).rpartition(".")[2]: path for path in view.entry.several("includes")}
    named |= {member.name: member.entry.get("sql") for member in view.members.values() if member.is_open}
    for name, reference in named.items():
        with draft.attempt(view.file, f"{view.name}.{name}"):
            *steps, last = str(reference).strip().removeprefix("{").removesuffix("}").split(".")
            own = view.members.get(name.lower())
            is_changed = own and own.entry.values.keys() - PRESENTATION - {"sql", "type"}
            if not steps or is_changed or not all(step.isidentifier() for step in (*steps, last)):
                raise Invalid("Only a view's names for single members of cubes are imported. Define it in a cube.")
            if reference not in view.entry.several("excludes"):
                yield _shown(view, name, [project.cube(step) for step in steps], last)
    for folder in view.entry.members("folders"):
        draft.leave_out(view.file, f"{view.name}.{name_of(folder)}", "A folder is not imported. Its members are.")


def _included(project: Project, view: Cube, entry: Entry) -> Iterator[Shown]:
    entry.allow_only({"join_path", "includes", "excludes", "prefix", "alias"})
    path = [project.cube(step) for step in entry.required("join_path").split(".")]
    prefix = f"{entry.text('alias') or path[-1].name}_" if entry.flag("prefix") else ""
    excluded = {name_of(value).lower() for value in entry.several("excludes")}
    excluded |= {name_of(value).lower() for value in path[-1].entry.members("hierarchies")}
    included = entry.several("includes")
    if "*" in included:
        everything = [member.name for member in path[-1].members.values() if is_public(member.entry)]
        included = [*everything, *(value for value in included if isinstance(value, dict))]
    for value in (value for value in included if name_of(value).lower() not in excluded):
        with project.draft.attempt(view.file, f"{view.name}.{prefix}{name_of(value)}"):
            yield _shown(view, prefix + Entry(value).required("alias", "name"), path, name_of(value))


def _shown(view: Cube, name: str, path: list[Cube], member_name: str) -> Shown:
    member = path[-1].members.get(member_name.lower())
    if not member or not is_public(member.entry):
        raise Invalid(f"It needs {path[-1].name}.{member_name}, which is not public or not defined.")
    return Shown(view.file, f"{view.name}.{name}", path, member)


def add(project: Project, shown: Shown) -> None:
    draft, source = project.draft, shown.source
    name = written.Metric(name=shown.name, measure=source.name).name
    if source.kind != "measures" or len(shown.path) == 1:
        draft.claim("aliases", name, shown.file)
        draft.aliases[name] = ".".join([*(cube.name for cube in shown.path), source.name])
        return
    # A view reads from its first cube, so only the rows that are joined to that one count.
    root = shown.path[0]
    if not (key := key_of(root)):
        raise Invalid(f"It is joined from {root.name}, which has no primary key.")
    draft.claim("metrics", name, shown.file)
    rewriter = Rewriter(project, source.cube, qualifies=True)
    back = ".".join([*(cube.name for cube in reversed(shown.path[:-1])), key[0].name])
    metric = written.Metric(
        name=name,
        label=source.entry.text("title"),
        description=source.entry.text("description"),
        expr=f"{{{source.full_name}}}",
        filter=[rewriter.text(rewriter.rewrite(f"{{{back}}} IS NOT NULL"))],
    )
    draft.add_metric(metric, [source.full_name])

"""Rewrites Cube's SQL, with its `{CUBE}`, `{member}` and `{cube.member}`, as a model's expressions."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import exp

from apps.core.errors import Invalid, TooLarge
from apps.metrics.importing.cube.project import Cube, Member, Project
from apps.metrics.importing.entries import Entry
from apps.metrics.semantic.formulas import parse, printed

MOST_REFERENCES = 500
DEEPEST = 24

_REFERENCE = re.compile(r"\\([{}])|\$?\{\s*([^{}]*?)\s*\}")
_PATH = re.compile(r"\w+(?:\.\w+)*")
_OTHER_SQL = re.compile(r"(\w+)\.sql\(\)")
_STAND_IN = "cube_reference_"
_KEYWORD = re.compile(r"(?!(?:true|false|null|current_\w+)$)[^\W\d]\w*", re.IGNORECASE)


def source_of(project: Project, cube: Cube, depth: int = 0) -> str:
    """Its `sql` or `sql_table`, with that of other cubes written out."""

    def written_out(found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        if not (named := _OTHER_SQL.fullmatch(found[2])):
            raise Invalid(f"Its SQL has {found[0][:80]}, which only Cube can fill in.")
        other = project.cube(named[1])
        if "access_policy" in other.entry:
            raise Invalid(f"It reads the SQL of {other.name}, which has an access policy.")
        inner = source_of(project, other, depth + 1)
        return inner if "sql_table" in other.entry else f"({inner})"

    text = cube.entry.required("sql_table", "sql")
    if depth > 4 or len(_REFERENCE.findall(text)) > DEEPEST:
        raise TooLarge("Its SQL takes in that of too many other cubes.")
    return _REFERENCE.sub(written_out, text)


def braced(name: str) -> exp.Expr:
    return exp.Var(this=f"{{{name}}}")


class Rewriter:
    """For one member. What people may not see has no name in the model, so its SQL is written out in place."""

    def __init__(self, project: Project, home: Cube, *, qualifies: bool = False) -> None:
        self._project, self._home, self._qualifies = project, home, qualifies
        self._dialect = project.draft.dialect
        self._open: list[Member] = []
        self._count = 0
        self.measures: list[Member] = []
        """Those that it has left as names."""

    def text(self, tree: exp.Expr) -> str:
        return printed(tree, self._dialect)

    def rewrite(self, sql: str, cube: Cube | None = None) -> exp.Expr:
        cube, paths = cube or self._home, []

        def stand_in(found: re.Match[str]) -> str:
            if found[1]:
                return found[1]
            if not _PATH.fullmatch(found[2]):
                raise Invalid(f"Its SQL has {found[0][:80]}, which only Cube can fill in.")
            paths.append(found[2].split("."))
            return f"{_STAND_IN}{len(paths) - 1}"

        def replaced(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Column) or node.is_star:
                return node
            if node.name.startswith(_STAND_IN) and not node.table:
                return self._member(cube, paths[int(node.name.removeprefix(_STAND_IN))])
            owner = cube
            if node.table.startswith(_STAND_IN):
                owner = self._cube(cube, paths[int(node.table.removeprefix(_STAND_IN))][-1])
            elif node.table and node.table.lower() not in {*cube.lineage, cube.entry.text("sql_alias").lower()}:
                return node
            is_plain = owner is self._home and not self._qualifies
            return exp.column(node.this, None if is_plain else self._alias(owner))

        if _STAND_IN in sql:
            raise Invalid(f"Its SQL cannot hold the name {_STAND_IN}.")
        text = _REFERENCE.sub(stand_in, sql)
        tree = exp.column(text, quoted=False) if _KEYWORD.fullmatch(text) else parse(text, self._dialect)
        if tree.find(exp.Query):
            raise Invalid("Its SQL has a subquery. Put that in the cube's `sql`.")
        tree = tree.transform(replaced)
        if _STAND_IN in self.text(tree):
            raise Invalid("Its SQL has braces inside quotes, or a reference where no value can stand.")
        return tree

    def _alias(self, cube: Cube) -> exp.Identifier:
        """In quotes, since a cube may be called `order` or `user`."""
        return exp.to_identifier(cube.name, quoted=True)

    def definition(self, member: Member) -> exp.Expr:
        """Of a dimension or segment, or of a measure that is a calculation."""
        with self._within(member):
            if case := member.entry.entry("case"):
                return self._case(case, member.cube)
            return self.rewrite(member.entry.required("sql"), member.cube)

    def _case(self, case: Entry, cube: Cube) -> exp.Expr:
        def label(branch: Entry) -> exp.Expr:
            if isinstance(branch.get("label"), dict):
                return self.rewrite(branch.entry("label").required("sql"), cube)
            return exp.Literal.string(branch.text("label"))

        case.allow_only({"when", "else"})
        branches = [
            exp.If(this=self.rewrite(one.required("sql"), cube), true=label(one)) for one in case.entries("when")
        ]
        return exp.Case(ifs=branches, default=label(case.entry("else")) if case.entry("else") else None)

    def _cube(self, cube: Cube, name: str) -> Cube:
        return cube if name in {"CUBE", "TABLE"} or name.lower() in cube.lineage else self._project.cube(name)

    def _member(self, cube: Cube, path: list[str]) -> exp.Expr:
        *steps, name = path
        route = [self._cube(cube, step) for step in steps]
        owner = route[-1] if route else cube
        if not (member := owner.members.get(name.lower())):
            raise Invalid(f"It needs {owner.name}.{name}, which was left out or is not defined.")
        if member.kind == "measures" and (member.is_open or not is_calculation(member)):
            self.measures.append(member)
            return braced(member.full_name)
        if member.kind != "measures" and member.is_open:
            if owner is self._home and not self._qualifies:
                return braced(member.name)
            return braced(".".join([*(step.name for step in route[:-1]), member.full_name]))
        tree = self.definition(member)
        return tree if isinstance(tree, exp.Column | exp.Var | exp.Paren) else exp.Paren(this=tree)

    @contextmanager
    def _within(self, member: Member) -> Iterator[None]:
        self._count += 1
        if member in self._open:
            raise Invalid(f"{member.full_name} is defined in terms of itself.")
        if len(self._open) > DEEPEST or self._count > MOST_REFERENCES:
            raise TooLarge(f"It is made from more than {MOST_REFERENCES} hidden members, or {DEEPEST} levels of them.")
        self._open.append(member)
        yield
        self._open.pop()


def is_calculation(member: Member) -> bool:
    """Whether its SQL, with nothing else, says all that it means."""
    entry = member.entry
    changes = {"filters", "rolling_window", "time_shift", "group_by", "reduce_by", "add_group_by", "mask", "case"}
    is_plain = changes.isdisjoint(entry.values) and entry.text("type").lower() == "number"
    return is_plain and not re.search(r"\b(?:sum|count|avg|min|max)\s*\(", entry.text("sql"), re.IGNORECASE)

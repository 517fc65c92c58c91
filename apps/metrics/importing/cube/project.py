"""A Cube project's cubes and views, with what each extends, and which members people may see."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from apps.core.errors import Invalid
from apps.metrics.importing import files
from apps.metrics.importing.drafts import Draft
from apps.metrics.importing.entries import Entry, name_of

LONGEST_LINEAGE = 32
KINDS = ("dimensions", "segments", "measures")
PRESENTATION = {"name", "title", "label", "description", "meta", "public", "shown", "visible", "format", "currency"}

_CUBE_KEYS = {
    *("sql", "sql_table", "sql_alias", "extends", "data_source", "refresh_key", "rewrite_queries", "access_policy"),
    *("dimensions", "measures", "segments", "joins", "hierarchies", "pre_aggregations"),
}
_VIEW_KEYS = {
    "access_policy",
    "cubes",
    "includes",
    "excludes",
    "extends",
    "folders",
    "view_group",
    "view_groups",
    *KINDS,
}
_CODE = {".js": "JavaScript", ".ts": "TypeScript", ".py": "Python", ".jinja": "a Jinja template"}
_CONFIGURATION = ("cube.py", "cube.js")
_LISTS = (*KINDS, "joins", "hierarchies", "pre_aggregations", "cubes", "access_policy")
_COMMENT = re.compile(r"^\s*(?:#|//).*", re.MULTILINE)
_JINJA_COMMENT = re.compile(r"\{#(?:(?!\{#).)*?#\}", re.DOTALL)
_REWRITES = re.compile(r"query_?rewrite|query_?transformer", re.IGNORECASE)
_CALLER = re.compile(r"(?:SECURITY|COMPILE|USER)_CONTEXT|\{\s*(?:security_?[cC]ontext|user_?[aA]ttributes)\b")


@dataclass(eq=False, slots=True)
class Member:
    cube: "Cube"
    kind: str
    entry: Entry
    name: str
    is_open: bool
    """Whether Cube would let people ask for it, by itself or through a view."""

    @property
    def full_name(self) -> str:
        return f"{self.cube.name}.{self.name}"


@dataclass(eq=False, slots=True)
class Cube:
    """Or a view."""

    file: str
    name: str
    entry: Entry
    lineage: list[str]
    """Its own name and those of all that it extends, in lower case."""
    members: dict[str, Member] = field(default_factory=dict)


def is_public(entry: Entry) -> bool:
    return entry.flag("public", "shown", "visible", default=True)


class Project:
    def __init__(self, path: Path, draft: Draft) -> None:
        self.draft = draft
        self._written: dict[str, tuple[str, str, Entry]] = {}
        self._rewriter = _rewriter(path)
        for file in files.find(path, {*files.YAML, *_CODE}):
            with draft.attempt(shown := files.shown(file, path)):
                self._read(file, shown)
        self.cubes: dict[str, Cube] = {}
        self.views: dict[str, Cube] = {}
        for key, (section, shown, entry) in self._written.items():
            with draft.attempt(shown, name_of(entry.values)):
                (self.cubes if section == "cubes" else self.views)[key] = self._build(key)

    def expose(self, members: Iterable[Member]) -> None:
        for member in members:
            member.is_open = True

    def cube(self, name: str) -> Cube:
        if name.lower() in self.cubes:
            return self.cubes[name.lower()]
        fate = "was left out" if f"tables.{name.lower()}" in self.draft.files else "is not in this project"
        raise Invalid(f"It needs the cube {name}, which {fate}.")

    def _read(self, file: Path, shown: str) -> None:
        if language := _CODE.get(file.suffix.lower()):
            raise Invalid(f"It is {language}, and code is never run. Only models in plain YAML are imported.")
        text = _JINJA_COMMENT.sub("", files.text_of(file))
        if re.search(r"\{\{|\{%", _COMMENT.sub("", text)):
            raise Invalid("It is a Jinja template, and templates are never run. Import the YAML that it gives.")
        for document in (Entry(one) for one in files.parse(text) if isinstance(one, dict)):
            for section in ("cubes", "views"):
                for value in document.members(section):
                    with self.draft.attempt(shown, name_of(value)):
                        self._note(section, shown, value)

    def _note(self, section: str, shown: str, value: object) -> None:
        key = name_of(value).lower()
        if key in self._written and "access_policy" in Entry(value):
            del self._written[key]  # the other would be the same data without its policy
        self.draft.claim("tables" if section == "cubes" else "views", key, shown)
        if key in self._written:
            raise Invalid("A cube and a view cannot have the same name.")
        self._written[key] = section, shown, Entry(value)

    def _build(self, key: str) -> Cube:
        section, shown, entry = self._written[key]
        if self._rewriter:
            raise Invalid(
                f"{self._rewriter} rewrites queries, which may limit who sees what. To import without those limits, "
                "copy the models to another folder."
            )
        name, lineage = entry.required("name"), [key]
        while parent := self._written[lineage[-1]][2].text("extends").strip("{} ").lower():
            if parent in lineage or len(lineage) > LONGEST_LINEAGE:
                raise Invalid(f"It extends itself, or more than {LONGEST_LINEAGE} others.")
            if parent not in self._written:
                raise Invalid(f"It extends {parent}, which was left out or is not in this project.")
            lineage.append(parent)
            entry = _extended(self._written[parent][2], entry)
        if found := _CALLER.search(json.dumps(entry.values | {"access_policy": None, "pre_aggregations": None})):
            raise Invalid(f"It depends on who asks ({found[0].strip('{ ')}), and is not imported without that limit.")
        entry.allow_only(PRESENTATION | (_CUBE_KEYS if section == "cubes" else _VIEW_KEYS))
        cube, is_open = Cube(shown, name, entry, lineage), is_public(entry)
        for kind in KINDS:
            for value in entry.members(kind):
                with self.draft.attempt(shown, f"{name}.{name_of(value)}"):
                    own = Entry(value)
                    member = Member(cube, kind, own, own.required("name"), is_public(own) and is_open)
                    if cube.members.setdefault(member.name.lower(), member) is not member:
                        raise Invalid(f"{name} already has a member of this name.")
        return cube


def _extended(parent: Entry, child: Entry) -> Entry:
    own_only = {"sql", "sql_table"} if child.get("sql", "sql_table") else set()
    merged = {key: value for key, value in parent.values.items() if key not in own_only} | child.values
    for key in (key for key in _LISTS if key in parent and key in child):
        if key in {"cubes", "access_policy"}:
            merged[key] = parent.several(key) + child.several(key)
        else:
            replaced = set(map(name_of, child.members(key)))
            merged[key] = [one for one in parent.members(key) if name_of(one) not in replaced] + child.members(key)
    return Entry(merged)


def _rewriter(path: Path) -> str:
    """The project's configuration, if it has code that changes each query. Models are a few folders below it."""
    for file in (folder / name for folder in [path, *path.parents][:5] for name in _CONFIGURATION):
        if file.is_file() and _REWRITES.search(_COMMENT.sub("", files.text_of(file))):
            return file.name
    return ""

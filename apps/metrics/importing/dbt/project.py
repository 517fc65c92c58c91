"""A dbt project's files, its settings by folder, and the tables that its models become."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlglot import exp

from apps.core import documents
from apps.core.errors import Invalid, TooLarge
from apps.metrics.importing import files
from apps.metrics.importing.dbt import templates
from apps.metrics.importing.drafts import Draft
from apps.metrics.importing.entries import Entry, name_of

_SKIPPED = {"target", "dbt_packages", "dbt_modules", "dbt_internal_packages", "logs"}
_SETTINGS = ("alias", "schema", "enabled")
_DOC_BLOCK = re.compile(r"\{%-?\s*docs\s+(\w+)\s*-?%\}((?:(?!\{%-?\s*(?:end)?docs).)*)", re.DOTALL)
_DOC_CALL = re.compile(r"""\{\{-?\s*doc\(\s*(?:['"]\w+['"]\s*,\s*)?['"](\w+)['"]\s*\)\s*-?\}\}""")


@dataclass(frozen=True, slots=True)
class Found:
    path: Path
    file: str
    value: Any

    def holding(self, value: Any) -> "Found":
        return replace(self, value=value)


class Project:
    """Only what is under the path is imported, but the whole project around it says what a `ref()` or `doc()` is."""

    def __init__(self, path: Path, draft: Draft) -> None:
        self.draft, self._path = draft, path
        self._root = next((one for one in (path, *path.parents) if (one / "dbt_project.yml").is_file()), path)
        self._settings = Entry(None)
        with draft.attempt("dbt_project.yml"):
            if (self._root / "dbt_project.yml").is_file():
                self._settings = Entry(next(iter(files.parse(files.text_of(self._root / "dbt_project.yml"))), None))
        skipped = _SKIPPED | {str(self._settings.get(key)) for key in ("target-path", "packages-install-path")}
        self._files = files.find(self._root, {*files.YAML, ".sql", ".md"}, skipped)
        self._own = [found for file in self._chosen(skipped) for found in self._documents(file, draft)]
        self._sql = {file.stem: file for file in self._files if file.suffix == ".sql" and "macros" not in file.parts}

    def _chosen(self, skipped: set[str]) -> list[Path]:
        chosen = [file for file in files.find(self._path, files.YAML, skipped) if file.name != "dbt_project.yml"]
        manifests = [folder / "semantic_manifest.json" for folder in (self._path, self._path / "target")]
        return chosen or [file for file in manifests if file.is_file()][:1]

    def _documents(self, file: Path, draft: Draft) -> list[Found]:
        shown, found = files.shown(file, self._path), []
        with draft.attempt(shown):
            text = files.text_of(file)
            for document in [documents.parse_json(text)] if file.suffix.lower() == ".json" else files.parse(text):
                if isinstance(document, dict):
                    found.append(Found(file, shown, Entry(document)))
        return found

    def section(self, key: str) -> list[Found]:
        """MetricFlow's own files have one to a document, under the singular."""
        keys = (key, key.removesuffix("s"))
        return [found.holding(value) for found in self._own for one in keys for value in found.value.members(one)]

    @cached_property
    def _described(self) -> dict[tuple[str, str], Found]:
        """Models, seeds and sources, from the whole project."""
        own = {found.path for found in self._own}
        others = [file for file in self._files if file.suffix in files.YAML and file not in own]
        unreported = Draft(self.draft.dialect, self.draft.earlier)
        every = [*(found for file in others for found in self._documents(file, unreported)), *self._own]
        return {
            ("source" if key == "sources" else "ref", name_of(value)): found.holding(value)
            for found in every
            for key in ("seeds", "snapshots", "models", "sources")
            if isinstance(found.value.get(key), list)
            for value in found.value.several(key)
        }

    @cached_property
    def _doc_blocks(self) -> dict[str, str]:
        blocks: dict[str, str] = {}
        for file in (file for file in self._files if file.suffix == ".md"):
            with suppress(Invalid, TooLarge):
                blocks |= {name: text.strip() for name, text in _DOC_BLOCK.findall(files.text_of(file))}
        return blocks

    def described(self, entry: Entry) -> dict[str, Any]:
        description = _DOC_CALL.sub(lambda found: self._doc_blocks.get(found[1], ""), entry.text("description"))
        return {"name": entry.required("name"), "label": entry.text("label"), "description": description.strip()}

    def check_enabled(self, section: str, found: Found) -> None:
        entry = Entry(found.value)
        settings = self._inherited(section, found.path, entry.text("name")) | _settings_of(entry)
        if not Entry(settings).flag("enabled", default=True):
            raise Invalid("It is disabled.")

    def _inherited(self, section: str, file: Path | None, name: str) -> dict[str, Any]:
        """What dbt_project.yml sets for the folders that lead to it."""
        folders = file.parent.relative_to(self._root).parts[1:] if file and self._root in file.parents else ()
        level = self._settings.get(section, section.replace("_", "-"))
        settings: dict[str, Any] = {}
        for step in (str(self._settings.get("name")), *folders, name, ""):
            if not isinstance(level, dict):
                break
            own = {key.removeprefix("+"): value for key, value in level.items() if not isinstance(value, dict)}
            settings |= {key: own[key] for key in _SETTINGS if key in own}
            level = level.get(step)
        return settings

    def table(self, semantic_model: Entry) -> str:
        if relation := semantic_model.entry("node_relation"):
            schema, name = relation.text("schema_name"), relation.required("alias")
        else:
            call = templates.call(semantic_model.required("model"))
            match call.function, call.arguments:
                case "ref", [str(model)] | [str(), str(model)]:
                    schema, name = self._model(model, call.keywords.get("version", call.keywords.get("v")))
                case "source", [str(source), str(table)]:
                    schema, name = self._source(source, table)
                case _:
                    raise Invalid("Its `model` is neither a ref() nor a source().")
        if "{" in schema:  # only the warehouse can tell
            schema = ""
        return exp.table_(templates.plain(name), schema or None).sql(self.draft.dialect)

    def _model(self, name: str, version: Any) -> tuple[str, str]:
        found = self._described.get(("ref", name))
        model = Entry(found and found.value)
        versions = {one.required("v"): one for one in model.entries("versions")}
        latest = model.text("latest_version") or max(versions, key=lambda text: (len(text), text), default="")
        version = latest if version is None else str(version)
        own = versions.get(version, Entry(None))
        default = f"{name}_v{version.replace('.', '_')}" if version else name
        sql = self._sql.get(own.text("defined_in") or default) or self._sql.get(name)
        settings = self._inherited("models", sql or (found.path if found else None), name)
        settings |= _settings_of(model) | _settings_of(own)
        if sql:
            computed = templates.configuration(files.text_of(sql))
            settings |= {key: "{{ … }}" if value is ... else value for key, value in computed.items()}
        chosen = Entry(settings)
        if chosen.text("enabled").lower() == "false":
            raise Invalid(f"Its model {name} is disabled.")
        return chosen.text("schema"), chosen.text("alias") or default

    def _source(self, name: str, table: str) -> tuple[str, str]:
        found = self._described.get(("source", name))
        source = Entry(found and found.value)
        own = Entry(next((value for value in source.several("tables") if name_of(value) == table), None))
        return source.text("schema") or name, own.text("identifier") or table


def _settings_of(entry: Entry) -> dict[str, Any]:
    return {key: holder.get(key) for holder in (entry, entry.entry("config")) for key in _SETTINGS if key in holder}

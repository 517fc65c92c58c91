"""Reads the servers out of an MCP client's configuration file."""

import os
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydantic
from pydantic import AliasChoices, Field

from apps.adapters import clear_text
from apps.adapters.mcp import McpConfig
from apps.adapters.settings import PLACEHOLDER, placeholder
from apps.core import documents
from apps.core.errors import Invalid, TooLarge
from apps.core.registry import messages_by_field

LARGEST_FILE = 20 * 1024 * 1024
EDITOR_FOLDERS = {".vscode", ".cursor", ".gemini", ".roo"}
VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]+?)(?::-([^{}]*))?\}")


class Entry(pydantic.BaseModel):
    """A server as clients write it. What else they note about it is theirs."""

    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    transport: Any = Field(None, validation_alias=AliasChoices("type", "transport"))
    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str] = {}
    command: str = ""
    args: list[str] = []
    env: dict[str, str | bool | None] = {}
    env_file: str = Field("", alias="envFile")
    cwd: str = ""
    disabled: bool = False
    enabled: bool = True


@dataclass(frozen=True)
class Server:
    name: str
    config: dict[str, Any]
    secrets: dict[str, str] = field(repr=False)
    """By a key of their own, which `config` names them by. One that the client would have asked for is empty."""

    def config_with(self, names: dict[str, str]) -> dict[str, Any]:
        """Its settings, with these names for the secrets."""

        def renamed(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(renamed, value))
            if isinstance(value, dict):
                return {key: renamed(item) for key, item in value.items()}
            return PLACEHOLDER.sub(lambda found: placeholder(names.get(found[1], found[1])), value)

        config = renamed(self.config)
        for given in (config.get("env", {}), config.get("headers", {})):
            given |= {key: {"secret": found[1]} for key in given if (found := PLACEHOLDER.fullmatch(given[key]))}
        return config


class _Secrets(dict[str, str]):
    """Takes the credentials out of a server's settings."""

    def take(self, name: str, value: str) -> str | None:
        if not clear_text.may_be_credential(name, value):
            return None
        if VARIABLE.search(value):  # the program fills these in, from its own variables
            return self._keep(name, value) if clear_text.is_credential(name, value) else None
        return self._keep(name, value)

    def take_from(self, given: dict[str, str], places: dict[str, str]) -> dict[str, str]:
        settings = {}
        for key, text in given.items():
            value = _fill_in_secret(text, places)
            names = [key, *(found[1] for found in VARIABLE.finditer(text))]
            is_secret = any(clear_text.may_be_credential(name, value) for name in names) or (text and not value)
            settings[key] = self._keep(key, value) if is_secret else value
        return settings

    def _keep(self, name: str, value: str) -> str:
        key = stem = re.sub(r"[^A-Za-z0-9_.-]", "", name).strip("-")[:60] or "credential"
        number = 1
        while key in self:
            key = f"{stem}-{(number := number + 1)}"
        self[key] = value
        return placeholder(key)


@dataclass
class ClientFile:
    key: str = "mcpServers"
    servers: list[Server] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)


def read(path: Path) -> ClientFile:
    with path.open("rb") as file:
        content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise TooLarge(f"{path} is larger than the limit of {LARGEST_FILE // 1024 // 1024} MB.")
    try:
        key, entries = _entries(documents.parse_json(documents.decode(content)))
    except Invalid as error:
        raise Invalid(f"{path} cannot be read. {error.detail}") from None
    folder = path.absolute().parent
    project = folder.parent if folder.name in EDITOR_FOLDERS else folder
    found = ClientFile(key)
    for name, given in entries.items():
        try:
            if server := _server(name, _entry(given), project):
                found.servers.append(server)
        except pydantic.ValidationError as error:
            found.skipped[name] = Invalid.from_fields(messages_by_field(error)).detail
        except Invalid as error:
            found.skipped[name] = error.detail
    return found


def _entries(document: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(document, dict) and isinstance(document.get("mcp"), dict):  # within an editor's settings
        document = document["mcp"] | document
    keys = [key for key in ("mcpServers", "servers") if isinstance(document, dict) and key in document]
    if not keys or not all(isinstance(document[key], dict) for key in keys):
        raise Invalid('It has no "mcpServers" or "servers" object.')
    return keys[0], {name: entry for key in keys for name, entry in document[key].items()}


def _entry(given: Any) -> Entry:
    if not isinstance(given, dict):
        raise Invalid("It is not an object.")
    entry = Entry.model_validate({key: value for key, value in given.items() if value is not None})
    if entry.disabled or not entry.enabled:
        raise Invalid("It is switched off.")
    if entry.transport == "sse":
        raise Invalid("It uses the SSE transport, which MCP has retired. Give its streamable HTTP address.")
    if entry.env_file:
        raise Invalid("It has an envFile. Put those variables in its env.")
    return entry


def _server(name: str, entry: Entry, project: Path) -> Server | None:
    """None for Cortex's own entry, from an earlier run."""
    if any("Bearer ctx_" in text for text in (*entry.headers.values(), *entry.args, *map(str, entry.env.values()))):
        return None
    places = {"workspaceFolder": str(project), "userHome": str(Path.home()), "HOME": str(Path.home())}
    secrets = _Secrets()
    if entry.url:
        headers = secrets.take_from(entry.headers, places)
        url = clear_text.rewrite_url(_fill_in_public(entry.url, places), secrets.take)
        config: dict[str, Any] = {"url": url, "headers": headers}
        McpConfig.model_validate(config)
        return Server(name, config, secrets)
    given = {
        key: str(value).lower() if isinstance(value, bool) else value
        for key, value in entry.env.items()
        if value is not None
    }
    env = secrets.take_from(given, places)
    command = [_fill_in_public(part, places, env) for part in _command(entry)]
    config = {"command": clear_text.rewrite_command(command, secrets.take), "env": env}
    # Clients start a project's servers in its folder.
    if entry.cwd or any(part and not Path(part).is_absolute() and os.path.exists(project / part) for part in command):  # noqa: PTH110
        config["cwd"] = os.path.normpath(project / _fill_in_public(entry.cwd, places))
    McpConfig.model_validate(config)
    return Server(name, config, secrets)


def _command(entry: Entry) -> list[str]:
    if entry.args or entry.command.startswith(("/", "~", "$")):
        return [entry.command, *entry.args]
    try:
        return shlex.split(entry.command)  # some clients take the whole line here
    except ValueError as error:
        raise Invalid(f"Its command cannot be read: {error}.") from None


def _fill_in_secret(text: str, places: dict[str, str]) -> str:
    """Empty if a part of it is not known here."""
    try:
        return VARIABLE.sub(lambda found: places.get(found[1]) or os.environ.get(found[1]) or _default(found), text)
    except Invalid:
        return ""


def _fill_in_public(text: str, places: dict[str, str], own: Collection[str] = ()) -> str:
    """Staff can read an address, so nothing from the environment goes into it. The program fills in its `own`."""
    filled = VARIABLE.sub(lambda found: found[0] if found[1] in own else places.get(found[1]) or _default(found), text)
    return str(Path(filled).expanduser()) if filled.startswith("~/") else filled


def _default(variable: re.Match[str]) -> str:
    if variable[2] is None or os.environ.get(variable[1]):
        raise Invalid(f"Its command or address holds {variable[0]}. Write the value out, or move it to env or headers.")
    return variable[2]

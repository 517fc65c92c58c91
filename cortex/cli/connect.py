"""`cortex connect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cortex.cli import frame, work

if TYPE_CHECKING:
    from apps.connectors.models import Connector
    from apps.identity.models import Principal


@click.command()
@click.argument("file", metavar="[MCP.JSON]", required=False, type=click.Path(True, dir_okay=False, path_type=Path))
@click.option(
    "--folder",
    "folders",
    multiple=True,
    type=click.Path(True, file_okay=False, resolve_path=True, path_type=Path),
    help="A folder of documents to search and read.",
)
@click.option("--for", "name", metavar="NAME", required=True, help="The person whose things these are.")
@click.option("--agent", metavar="LABEL", default="assistant", show_default=True, help="What to call their client.")
@frame.on_instance
def connect(file: Path | None, folders: tuple[Path, ...], name: str, agent: str) -> None:
    """Put Cortex in front of your MCP client's servers and a folder, and print the client's new configuration."""
    from cortex.connect import adopting, client_files

    if not (file or folders):
        frame.fail("Name your MCP client's configuration file, a folder with --folder, or both.")
    client = client_files.read(file) if file else client_files.ClientFile()
    for server, reason in client.skipped.items():
        frame.warn(f"{server} was not imported. {reason}")
    if client.skipped and not (client.servers or folders):
        frame.fail(f"No server of {file} could be imported.")
    person = adopting.find_person(name, frame.chosen("workspace"))
    adoption = adopting.Adoption(person)
    for found in client.servers:
        adoption.add_server(found)
    for folder in dict.fromkeys(folders):
        adoption.add_folder(folder)
    connectors = [_bring_up(connector) for connector in adoption.save()]
    facts = {"workspace": person.workspace.name, "connectors": connectors, "skipped": client.skipped}
    facts |= _ways_in(person, agent, client.key)
    if not frame.chosen("json"):
        click.echo(_next_steps(facts), err=True)
    frame.report(facts, frame.as_json(facts["configuration"]))


def _bring_up(connector: "Connector") -> dict[str, Any]:
    from django.conf import settings
    from django.urls import reverse

    from apps.adapters import scheduling

    if connector.enabled and connector.kind.has_documents:
        work.follow(scheduling.request(connector))
        connector.refresh_from_db()
    review_url = settings.CORTEX_BASE_URL + reverse("review_tools", args=[connector.pk])
    return {
        "name": connector.name,
        "review_url": None if connector.kind.has_documents or connector.problem else review_url,
        "tools": connector.tools.count(),
        "documents": connector.sources.filter(removed_at=None).exclude(current=None).count(),
        "problem": connector.problem,
    }


def _ways_in(person: "Principal", agent: str, key: str) -> dict[str, Any]:
    from django.conf import settings
    from django.urls import reverse

    from apps.core.actor import Actor
    from apps.identity import sign_ins, tokens
    from apps.identity.models import Token

    operator, address = Actor.operator(person.workspace_id), settings.CORTEX_BASE_URL
    token = tokens.issue_to_agent(operator, Token(principal=person, label=agent), agent)
    entry = {"type": "http", "url": f"{address}/mcp", "headers": {"Authorization": f"Bearer {token}"}}
    has_password = person.account and person.account.password and person.account.has_usable_password()
    return {
        "sign_in_url": f"{address}{reverse('login')}" if has_password else sign_ins.invite(operator, person),
        "configuration": {key: {"cortex": entry}},
    }


def _next_steps(facts: dict[str, Any]) -> str:
    lines = [f"In the workspace {facts['workspace']}:"]
    for connector in facts["connectors"]:
        counts = ", ".join(f"{noun}: {connector[noun]}" for noun in ("documents", "tools") if connector[noun])
        lines.append(f"  {connector['name']:<20} {connector['problem'] or counts}")
    steps = [] if frame.is_up() else ["Start Cortex with `cortex up`, and leave it running."]
    steps.append(f"Sign in, to confirm your agent's calls:\n   {facts['sign_in_url']}")
    if reviews := [f"\n   {connector['review_url']}" for connector in facts["connectors"] if connector["review_url"]]:
        steps.append("Every call to a server waits for you until you mark its tool as a read:" + "".join(reviews))
    steps.append("In your client's configuration, replace those servers with this:")
    return "\n".join([*lines, "", *(f"{number}. {step}" for number, step in enumerate(steps, start=1)), ""])


COMMANDS = [connect]

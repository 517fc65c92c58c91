"""`cortex import`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cortex.cli import frame, work

if TYPE_CHECKING:
    from apps.metrics.importing import Imported


@click.command("import")
@click.argument("kind", metavar="dbt|cube", type=click.Choice(["dbt", "cube"], case_sensitive=False))
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--connector", "name", metavar="NAME", required=True, help="The warehouse that has the tables.")
@click.option("--replace", is_flag=True, help="Remove from its model whatever is not at PATH.")
@click.option("--dry-run", is_flag=True, help="Show what would be imported, and change nothing.")
@frame.on_instance
def import_model(kind: str, path: Path, name: str, replace: bool, dry_run: bool) -> None:
    """Add a dbt or Cube project, folder or file to a connector's semantic model, approved."""
    from apps.adapters import scheduling
    from apps.connectors.models import Connector
    from apps.metrics.importing.storing import Import

    job = Import(frame.find(Connector, name), kind, path, replaces=replace)
    found, version = job.found, None
    if not dry_run:
        if job.needs_sync and not found.is_empty:
            work.follow(run := scheduling.request(job.connector))
            job.warnings += filter(None, [run.error, run.warning])
        version = job.store()
    for warning in job.warnings:
        frame.warn(warning)
    if not job.changes:
        outcome = f"The model of {name} is unchanged."
    elif dry_run:
        outcome = "This was a dry run, so nothing is stored."
    else:
        outcome = f"Version {version} of the model of {name} is approved."
    document: dict[str, object] = {"connector": name, "version": version, "changed": job.changes, "dry_run": dry_run}
    document |= {"tables": found.tables, "metrics": found.metrics, "kept": found.kept}
    document |= {"left_out": list(map(asdict, found.left_out)), "notes": list(map(asdict, found.notes))}
    frame.report(document, "\n".join([*_lines(found), outcome]))
    if found.is_empty:
        frame.fail(f"Nothing at {path} could be imported as a {kind} model.")


def _lines(found: "Imported") -> list[str]:
    named = {"Tables": found.tables, "Metrics": found.metrics, "Metrics kept from before": found.kept}
    lines = [f"{title} ({len(names)}): {', '.join(names)}" for title, names in named.items() if names]
    for title, remarks in (("Left out", found.left_out), ("Notes", found.notes)):
        lines += [f"{title} ({len(remarks)}):", *(f"  {remark}" for remark in remarks)] if remarks else []
    # Names from a file must not steer the terminal.
    return ["".join(letter if letter.isprintable() else " " for letter in line) for line in lines]


COMMANDS = [import_model]

"""What every command shares: its options, its servers, its workspace and its way of reporting."""

import functools
import gc
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import click

from cortex.home import Home
from cortex.local import StartError
from cortex.local.locks import is_held
from cortex.local.services import Services

if TYPE_CHECKING:
    from apps.core.models import Workspace

Command = Callable[..., None]


def shared_options(command: Command) -> Command:
    """They may stand before or after the command's name."""

    def keep(context: click.Context, option: click.Parameter, value: Any) -> None:
        if value:
            context.meta[str(option.name)] = value

    workspace = click.option(
        "-w",
        "--workspace",
        metavar="NAME",
        expose_value=False,
        callback=keep,
        help="Where there are several.",
    )
    as_json = click.option("--json", is_flag=True, expose_value=False, callback=keep, help="Print one JSON document.")
    return workspace(as_json(command))


def chosen(option: str) -> Any:
    return click.get_current_context().meta.get(option)


def on_instance(command: Command) -> Command:
    """Runs the command with Django set up on this home's servers, and reports Cortex's errors."""

    @functools.wraps(command)
    def run(*args: Any, **kwargs: Any) -> None:
        from django.db import OperationalError

        from apps.core.errors import CortexError

        try:
            with instance():
                if not is_up():  # otherwise `up` has done this
                    migrate()
                command(*args, **kwargs)
        except CortexError as error:
            fail(error.detail, error.as_problem())
        except OperationalError as error:
            fail(f"The database cannot be reached: {error}\nRun `cortex doctor`.")

    return shared_options(run)


@contextmanager
def instance() -> Iterator[Services]:
    import django

    try:
        with Services(Home.current()).in_use() as services:
            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "cortex.settings")
            gc.disable()  # imports leave no garbage, and looking for it takes a quarter of a command's time
            django.setup()
            gc.freeze()
            gc.enable()
            try:
                yield services
            finally:
                disconnect()
    except StartError as error:
        fail(str(error))


def disconnect() -> None:
    from django.db import connection

    from apps.core.concurrency import close_background_resources

    close_background_resources()
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]


def is_up() -> bool:
    return is_held(Home.current().folder("run") / "up.lock")


def migrate() -> None:
    from django.core.management import call_command

    from apps.core import sql
    from apps.ledger.keys import check_keys

    with sql.lock("migrate"):
        if unapplied_migrations():
            call_command("migrate", verbosity=0, skip_checks=True)
    check_keys()


def unapplied_migrations() -> int:
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    executor = MigrationExecutor(connection)
    return len(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def workspace() -> "Workspace":
    from apps.core.errors import Invalid, NotFound
    from apps.core.models import Workspace

    known = {row.name: row for row in Workspace.objects.order_by("name")}
    if not known:
        raise NotFound("There is no workspace yet. Create one with `cortex apply FILE`.")
    name = chosen("workspace") or (next(iter(known)) if len(known) == 1 else None)
    if name is None:
        raise Invalid(f"There are several workspaces. Choose with -w: {', '.join(known)}.")
    if name not in known:
        raise NotFound(f"There is no workspace named {name!r}. There are: {', '.join(known)}.")
    return known[name]


def find(model: Any, name: str) -> Any:
    """A named record. No workspace need be chosen if only one has that name."""
    from apps.core.errors import Invalid, NotFound

    rows = model.objects.filter(name=name).select_related("workspace")
    found = list(rows.filter(workspace=workspace()) if chosen("workspace") else rows)
    if not found:
        raise NotFound(f"There is no {model._meta.verbose_name} named {name!r}.")
    if len(found) > 1:
        holders = ", ".join(sorted(row.workspace.name for row in found))
        raise Invalid(f"Several workspaces have {name!r}. Choose with -w: {holders}.")
    return found[0]


def report(document: Any, text: str) -> None:
    click.echo(as_json(document) if chosen("json") else text)


def as_json(document: Any) -> str:
    return json.dumps(document, indent=2, default=str)


def warn(text: str) -> None:
    click.echo(f"Warning: {text}", err=True)


def fail(text: str, document: Any = None) -> NoReturn:
    click.echo(as_json(document or {"detail": text}) if chosen("json") else f"Error: {text}", err=True)
    sys.exit(1)

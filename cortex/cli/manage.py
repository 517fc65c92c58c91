"""What `manage.py` runs: Django's commands, with this home's servers up."""

import os

import click
from django.core.management import execute_from_command_line

from cortex.cli import frame, serving
from cortex.home import ASSETS

NEED_NO_SERVER = {"", "help", "version", "--version", "check", "diffsettings", "startapp"}
NEED_NO_TABLES = {"dbshell", "makemigrations", "migrate", "showmigrations", "sqlmigrate", "squashmigrations"}


def run_management_command(argv: list[str]) -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "cortex.settings")
    name, *arguments = argv[1:] or [""]
    if name == "test":
        del os.environ["DJANGO_SETTINGS_MODULE"]
        os.execv(ASSETS / "bin/test", ["bin/test", *(arguments or ["tests"])])  # noqa: S606 - the tests are pytest's
    elif name in NEED_NO_SERVER or {"-h", "--help"}.intersection(argv):
        execute_from_command_line(argv)
    elif name == "runserver":
        # Django's own server has no WebSockets, MCP or workers.
        os.environ |= {"CORTEX_DEBUG": "1", "CORTEX_RELOAD": "0" if "--noreload" in arguments else "1"}
        ports = [argument.rpartition(":")[2] for argument in arguments if not argument.startswith("-")]
        serving.up(["--port", *ports] if ports else [], prog_name="manage.py runserver")
    else:
        with click.Context(serving.up), frame.instance():
            if name not in NEED_NO_TABLES:
                _check_database()
            execute_from_command_line(argv)


def _check_database() -> None:
    from apps.core.errors import Conflict
    from apps.ledger.keys import check_keys

    if frame.unapplied_migrations():
        frame.fail("The database is not migrated. Run `manage.py migrate` first.")
    try:
        check_keys()
    except Conflict as mismatch:
        frame.fail(mismatch.detail)

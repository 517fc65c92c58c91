"""What `manage.py` runs: Django's commands, with this home's servers up."""

import os

import click
from django.core.management import execute_from_command_line

from cortex.cli import frame, serving

NEED_NO_SERVER = {"", "help", "--help", "-h", "version", "--version", "check", "diffsettings", "startapp"}


def run_management_command(argv: list[str]) -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "cortex.settings")
    name, *arguments = argv[1:] or [""]
    if name == "runserver":
        # Django's own server has no WebSockets, MCP or workers.
        os.environ |= {"CORTEX_DEBUG": "1", "CORTEX_RELOAD": "0" if "--noreload" in arguments else "1"}
        ports = [argument.rpartition(":")[2] for argument in arguments if not argument.startswith("-")]
        serving.up(["--port", *ports] if ports else [], prog_name="manage.py runserver")
    elif name in NEED_NO_SERVER:
        execute_from_command_line(argv)
    else:
        with click.Context(serving.up), frame.instance():
            execute_from_command_line(argv)

"""`cortex up`."""

import os
import signal
import sys
import time
import urllib.request
from contextlib import suppress
from typing import Any

import click

from cortex.cli import frame
from cortex.home import Home, port_is_free
from cortex.local.locks import try_exclusive
from cortex.local.supervisor import Supervisor

SLOW_START_SECONDS = 60


@click.command()
@click.option("--demo", is_flag=True, help="Add a fictional company, with a handbook and a support desk.")
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)
@frame.shared_options
def up(demo: bool, port: int) -> None:
    """Run everything in the foreground, on loopback. Ctrl-C stops it."""
    home = Home.current()
    with (home.folder("run") / "up.lock").open("a") as running:
        # Twice, since another command holds the lock for an instant to see whether it is held.
        if not (try_exclusive(running) or time.sleep(0.2) or try_exclusive(running)):  # type: ignore[func-returns-value]
            frame.fail(f"Cortex is already running in {home.path}. Set CORTEX_HOME to run another.")
        _await_port(port)
        home.remember("web.port", port)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: sys.exit(0))
        with frame.instance() as services, Supervisor(services) as supervisor:
            _serve(home, supervisor, demo, port)


def _serve(home: Home, supervisor: Supervisor, demo: bool, port: int) -> None:
    from django.db import Error

    from apps.core.errors import CortexError

    try:
        if demo:
            home.claim_port("desk")
            supervisor.start("desk")
        frame.migrate()
        guests = _prepare_demo(home, supervisor) if demo else []
        supervisor.start("web", "actions", "sync", "beat")
        facts = _facts(guests)
    except CortexError as error:
        frame.fail(error.detail)
    except Error as error:
        frame.fail(f"The database could not be prepared: {error}\nRun `cortex doctor`.")
    frame.disconnect()
    complain_at = time.monotonic() + SLOW_START_SECONDS
    while not is_ready(port):
        supervisor.tend()
        if time.monotonic() > complain_at:
            frame.warn("Cortex is not ready yet. `cortex doctor` says what it waits for.")
            complain_at = float("inf")
    frame.report(facts, _greeting(facts))
    while True:
        supervisor.tend()


def is_ready(port: int) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/readyz", timeout=2):
        return True
    return False


def _await_port(port: int) -> None:
    """The web process of a supervisor that was killed takes a moment to notice."""
    deadline = time.monotonic() + 3
    while not port_is_free(port):
        if time.monotonic() > deadline:
            frame.fail(f"Port {port} is in use or not allowed. Choose another with --port.")
        time.sleep(0.1)


def _prepare_demo(home: Home, supervisor: Supervisor) -> list[dict[str, str]]:
    from cortex.demo import company

    return company.prepare(home, while_waiting=supervisor.tend)


def _facts(guests: list[dict[str, str]]) -> dict[str, Any]:
    from django.conf import settings

    from apps.identity import sign_ins

    address, key = settings.CORTEX_BASE_URL, sign_ins.first_run_key()
    return {
        "url": address,
        "mcp_url": f"{address}/mcp",
        "setup_url": key and f"{address}/setup/?key={key}",
        "sign_ins": guests,
    }


def _greeting(facts: dict[str, Any]) -> str:
    lines = ["", f"Cortex is running at {facts['url']}", f"MCP endpoint:        {facts['mcp_url']}"]
    if facts["setup_url"]:
        lines += ["", "Create your own account and workspace:", f"  {facts['setup_url']}"]
    if facts["sign_ins"]:
        lines += ["", "Sign in to the demo, a fictional company:"]
        lines += [f"  {guest['name']:<15} {guest['password']}   {guest['part']}" for guest in facts["sign_ins"]]
    if os.environ.get("CORTEX_DEBUG") == "1":
        lines += ["", "Debug pages are on: they show settings and data to anyone who causes an error."]
    return "\n".join([*lines, "", "Ctrl-C stops everything."])


COMMANDS = [up]

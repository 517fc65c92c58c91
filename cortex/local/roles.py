"""The processes that `cortex up` runs. Each is `python -m cortex.local.roles ROLE`."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable

from cortex.home import Home

WORKER = ["worker", "--without-gossip", "--without-mingle", "--without-heartbeat"]


def web() -> None:
    import uvicorn

    uvicorn.run(
        "cortex.asgi:application",
        host="127.0.0.1",
        port=Home.current().port("web"),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=5,
        ws_max_size=4096,
        # Without a proxy in front, a caller could name any address and so escape the sign-in throttle.
        proxy_headers="CORTEX_BASE_URL" in os.environ,
        reload=os.environ.get("CORTEX_RELOAD") == "1",
    )


def actions() -> None:
    """Approved calls mostly wait on other systems, so threads serve them."""
    _celery(*WORKER, "--queues=actions", "--hostname=actions@%h", "--pool=threads", "--concurrency=16")


def sync() -> None:
    """Parsing and embedding use the processor, and have their own queue so that they delay no action."""
    _celery(*WORKER, "--queues=sync", "--hostname=sync@%h", "--pool=prefork", "--concurrency=2")


def beat() -> None:
    _celery("beat", "--scheduler=celery.beat:Scheduler", "--max-interval=1")


def desk() -> None:
    from cortex.demo.desk import serve

    home = Home.current()
    serve(home.port("desk"), home.folder("demo") / "refunds.jsonl")


def _celery(*arguments: str) -> None:
    from celery.exceptions import SecurityWarning

    from cortex.celery import app

    warnings.simplefilter("ignore", SecurityWarning)  # about running as root, which `cortex doctor` points out
    app.start(["--quiet", *arguments])


def _exit_with_supervisor() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(5)
    os.killpg(0, signal.SIGKILL)


ROLES: dict[str, Callable[[], None]] = {role.__name__: role for role in (web, actions, sync, beat, desk)}

if __name__ == "__main__":
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    ROLES[sys.argv[1]]()

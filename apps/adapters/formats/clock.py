"""The time limit of the parsers' process. The kernel keeps it, so it holds in native code and without a parent."""

import signal

_allowed = 0.0


def start(seconds: float) -> None:
    global _allowed
    _allowed = seconds
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    restart()


def restart() -> None:
    if _allowed:
        signal.setitimer(signal.ITIMER_REAL, _allowed)

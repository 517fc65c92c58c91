"""Runs a whole instance on one machine: the embedded servers and Cortex's own processes."""


class StartError(Exception):
    """Something could not be started. The message says what, and how to mend it."""

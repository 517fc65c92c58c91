#!/usr/bin/env python3
"""Django's command line. It sets up the environment and starts the embedded servers if need be."""

import sys
from importlib.util import find_spec


def main() -> None:
    if not (find_spec("django") and find_spec("rattler")):
        sys.path.insert(0, f"{sys.path[0]}/bin")
        import environment

        environment.enter(*sys.argv)

    from cortex.cli.manage import run_management_command

    run_management_command(sys.argv)


if __name__ == "__main__":
    main()

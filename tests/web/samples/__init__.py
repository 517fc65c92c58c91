"""What the generated tests cannot guess. Each module here may have:

- `PUBLIC`: routes that anyone may open;
- `NOT_A_RECORD`: values for those parameters of a route that name no record;
- `arguments(demo)`: by tool, arguments that name the demo's records;
- `NAMES_NO_RECORD`: tools that answer an outsider too, about their own workspace;
- `HIDDEN_FROM_THE_AUDITOR`: models of which the demo's auditor may see no row;
- `furnish(demo)`: adds a row of each model that the demo itself lacks.
"""

import pkgutil
from importlib import import_module


def declared(name):
    modules = [import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    return [getattr(module, name) for module in modules if hasattr(module, name)]

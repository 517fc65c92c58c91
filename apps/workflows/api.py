from apps.workflows.definitions import api as definitions

RESOURCES = {**definitions.RESOURCES}
SECTIONS = [*definitions.SECTIONS]

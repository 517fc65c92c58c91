from apps.workflows.definitions import api as definitions
from apps.workflows.triggers import api as triggers

RESOURCES = {**definitions.RESOURCES, **triggers.RESOURCES}
SECTIONS = [*definitions.SECTIONS, *triggers.SECTIONS]

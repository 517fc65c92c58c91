from apps.workflows.definitions import api as definitions
from apps.workflows.runs.api import Runs
from apps.workflows.triggers import api as triggers

RESOURCES = {**definitions.RESOURCES, **triggers.RESOURCES, "runs": Runs}
SECTIONS = [*definitions.SECTIONS, *triggers.SECTIONS]

import apps.workflows.definitions.admin
import apps.workflows.runs.admin
import apps.workflows.triggers.admin  # noqa: F401

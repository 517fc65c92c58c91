import apps.workflows.definitions.tools
import apps.workflows.engine.tools
import apps.workflows.runs.tools  # noqa: F401

import apps.workflows.definitions.tools
import apps.workflows.engine.tools  # noqa: F401

import apps.workflows.engine.tools  # noqa: F401

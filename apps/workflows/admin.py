import apps.workflows.triggers.admin  # noqa: F401

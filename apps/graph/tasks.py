from apps.graph.projection import tasks as projection_tasks  # noqa: F401

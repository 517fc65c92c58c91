from apps.graph.projection import tools as projection_tools  # noqa: F401

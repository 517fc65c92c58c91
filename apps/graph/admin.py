from apps.graph.extraction import admin as extraction_admin  # noqa: F401

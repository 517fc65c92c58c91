from apps.graph.correction import tools as correction_tools  # noqa: F401
from apps.graph.projection import tools as projection_tools  # noqa: F401
from apps.graph.retrieval import tools as retrieval_tools  # noqa: F401

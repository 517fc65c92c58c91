from apps.graph.retrieval import api as retrieval

RESOURCES = {**retrieval.RESOURCES}

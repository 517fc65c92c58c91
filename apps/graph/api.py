from apps.graph.extraction import api as extraction
from apps.graph.retrieval import api as retrieval

RESOURCES = {**retrieval.RESOURCES, **extraction.RESOURCES}
SECTIONS = extraction.SECTIONS

from apps.graph import store, vocabulary
from apps.graph.claims import Claim, Thing
from apps.graph.models import Assertion
from apps.graph.retrieval.atlas import NO_OBJECT
from apps.graph.retrieval.describing import fact_id
from apps.graph.retrieval.walking import Key
from apps.sources.models import Source

NAMES_NO_RECORD = {"graph_search", "graph_entities", "graph_context", "graph_assertions"}
DESK = Thing("system", "Sample desk")


def furnish(demo):
    version = demo.get(Source, external_id="refund-budget.md").current
    store.record(demo.workspace.pk, "sample", {version: [Claim(DESK, "status", "live")]})
    store.undo(demo.operator, store.correct(demo.operator, DESK.number, sources=[version.source_id]))


def arguments(demo):
    entity = {"entity_id": vocabulary.id_of(DESK.number)}
    assertion = demo.get(Assertion, extractor="sample", predicate="status")
    stated = {"evidence": {"version_id": str(assertion.version_id), "quote": "refund"}}
    return {
        "graph_search": {"query": "refund"},
        "graph_entities": {},
        "graph_entity": entity,
        "graph_neighbors": entity,
        "graph_paths": {"from_id": entity["entity_id"], "to_id": entity["entity_id"]},
        "graph_context": {"question": "What is the refund budget?"},
        "graph_fact": {"fact_id": fact_id(Key(assertion.subject, assertion.fact, NO_OBJECT))},
        "graph_assertions": {"assertion_ids": [str(assertion.pk)]},
        "graph_upsert": {"type": "process", "name": "refund", **stated},
        "graph_assert": {"subject": {"id": entity["entity_id"]}, "predicate": "status", "value": "refund", **stated},
        "graph_classify": entity | {"sensitivity": "internal"},
    }

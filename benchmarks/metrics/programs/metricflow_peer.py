"""MetricFlow on a dbt project's YAML. Reads a list of queries on each line, and answers with their SQL and times."""

import json
import logging
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import yaml
from metricflow.engine.metricflow_engine import MetricFlowEngine, MetricFlowQueryRequest
from metricflow.protocols.sql_client import SqlEngine
from metricflow.sql.render.duckdb_renderer import DuckDbSqlPlanRenderer
from metricflow_semantic_interfaces.implementations.semantic_manifest import PydanticSemanticManifest
from metricflow_semantic_interfaces.transformations.semantic_manifest_transformer import (
    PydanticSemanticManifestTransformer,
)
from metricflow_semantics.model.semantic_manifest_lookup import SemanticManifestLookup

SPINE = {
    "node_relation": {"alias": "time_spine", "schema_name": "main"},
    "primary_column": {"name": "day", "time_granularity": "day"},
}


def named(given: str | dict) -> dict:
    return {"name": given} if isinstance(given, str) else given


def manifest(project: Path) -> PydanticSemanticManifest:
    """What `dbt parse` would write, which needs the project's SQL and packages."""
    documents = [yaml.safe_load(path.read_text()) or {} for path in sorted(project.glob("models/**/*.yml"))]
    models = [model for document in documents for model in document.get("semantic_models", [])]
    metrics = [metric for document in documents for metric in document.get("metrics", [])]
    for model in models:
        model["node_relation"] = {"alias": model.pop("model").split("'")[1], "schema_name": "main"}
    for metric in metrics:
        given = metric["type_params"]
        given |= {key: named(given[key]) for key in ("numerator", "denominator") if key in given}
        given |= {"metrics": [named(one) for one in given["metrics"]]} if "metrics" in given else {}
    written = {"semantic_models": models, "metrics": metrics, "project_configuration": {"time_spines": [SPINE]}}
    return PydanticSemanticManifestTransformer.transform(PydanticSemanticManifest.parse_obj(written))


def condition(field: str, op: str, value: object) -> str:
    *path, entity, name = field.split("__")
    subject = f"Dimension('{entity}__{name}', entity_path={path})"
    if entity == "metric_time":
        subject = f"TimeDimension('metric_time', '{name}')"
    if op == "between":
        return f"{{{{ {subject} }}}} BETWEEN {value[0]!r} AND {value[1]!r}"
    written = f"({', '.join(map(repr, value))})" if isinstance(value, list) else repr(value)
    return f"{{{{ {subject} }}}} {op.replace('_', ' ')} {written}"


def answer(engine: MetricFlowEngine, query: dict) -> dict:
    started = time.perf_counter()
    request = MetricFlowQueryRequest.create(
        metric_names=query["metrics"],
        group_by_names=query["group_by"],
        where_constraints=[condition(**asked) for asked in query["where"]],
        limit=query.get("limit"),
    )
    try:
        sql = engine.explain(request).sql_statement.sql
    except Exception as error:
        return {"refused": str(error)}
    return {"sql": sql, "seconds": time.perf_counter() - started}


logging.disable()
client = SimpleNamespace(sql_engine_type=SqlEngine.DUCKDB, sql_plan_renderer=DuckDbSqlPlanRenderer())
metricflow = MetricFlowEngine(SemanticManifestLookup(manifest(Path(sys.argv[1]))), client)
for line in sys.stdin:
    print(json.dumps([answer(metricflow, query) for query in json.loads(line)]), flush=True)

from apps.queries.models import QueryRun, SavedQuery

HIDDEN_FROM_THE_AUDITOR = {SavedQuery}  # it is for those who could run it


def arguments(demo):
    run = {"run_id": str(demo.all(QueryRun).filter(status="succeeded").first().pk)}
    metrics, sql = {"model": "sales", "metrics": ["revenue"]}, {"model": "sales", "sql": "SELECT COUNT(*) FROM orders"}
    return {
        **dict.fromkeys(["metric_query", "metric_plan"], metrics),
        **dict.fromkeys(["sql_query", "sql_plan"], sql),
        **dict.fromkeys(["metric_result", "metric_analyse", "query_cancel"], run),
        "query_export": run | {"format": "csv"},
    }

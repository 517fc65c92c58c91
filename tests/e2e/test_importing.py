import json

from tests.support.importing import write

FILES = {
    "data/Orders.csv": "id,status,total\n1,paid,100\n2,open,200\n3,paid,400\n",
    "cortex.yaml": """
        workspace: importers
        users: [{name: ida}]
        connectors: [{name: till, type: duckdb, config: {path: data}, readers: ["user:ida"]}]
    """,
    "model/orders.yml": """
        cubes:
          - name: orders
            sql_table: shop.ORDERS
            dimensions: [{name: status, sql: status, type: string}, {name: colour, sql: colour, type: string}]
            measures: [{name: revenue, sql: total, type: sum}]
    """,
}


def test_a_reader_can_query_as_soon_as_a_model_is_imported(running, tmp_path):
    running.run("apply", write(tmp_path, FILES) / "cortex.yaml")
    command = ["import", "cube", tmp_path / "model", "--connector", "till"]

    tried = running.json(*command, "--dry-run")
    assert (tried["version"], tried["metrics"]) == (None, ["orders.revenue"])
    printed = running.run(*command).stdout
    assert "orders.yml: orders.colour: The table" in printed
    assert "Version 1 of the model of till is approved." in printed

    asked = json.dumps({"metrics": ["orders.revenue"], "group_by": ["orders.status"]})
    assert running.json("call", "metric_query", asked, "--as", "ida")["rows"] == [["open", 200], ["paid", 500]]

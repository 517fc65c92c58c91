import pytest

from apps.adapters.warehouses import catalog, querying
from apps.adapters.warehouses.tables import ForeignKey
from apps.sources.models import Source
from tests.support import warehouses

SHOP = [
    "CREATE TABLE shops (region int, code int, name varchar(20) UNIQUE, PRIMARY KEY (code, region))",
    "CREATE TABLE sales (id int PRIMARY KEY, r int NOT NULL, c int, amount decimal(10, 2),"
    " FOREIGN KEY (c, r) REFERENCES shops (code, region))",
    "CREATE VIEW takings AS SELECT sum(amount) AS turnover FROM sales",
    "CREATE TABLE notes (body text)",
    "INSERT INTO shops VALUES (1, 2, 'Zanzibar')",
]


@pytest.mark.parametrize("engine", warehouses.ENGINES)
def test_a_sync_catalogues_tables_and_versions_them_by_their_schema(acme, engine, monkeypatch):
    warehouse = warehouses.create(engine, *SHOP)
    connector = warehouse.connect(acme)
    schema = connector.settings.home_schema
    with monkeypatch.context() as patch:
        patch.delattr(querying, "_Job")  # so the warehouse cannot be asked
        before = {table.name: table for table in catalog.tables(connector.pk)}
    sales, shops = before["sales"], before["shops"]
    assert [(c.name, c.nullable) for c in sales.columns] == [("id", False), ("r", False), ("c", True), ("amount", True)]
    assert sales.columns[3].type.lower() in ("decimal(10,2)", "numeric(10,2)")
    assert sales.foreign_keys == [ForeignKey(["c", "r"], schema, "shops", ["code", "region"])]
    assert (shops.primary_key, shops.unique_keys) == (["code", "region"], [["name"]])
    assert [name for name, table in before.items() if table.is_view] == ["takings"]
    source = acme.get(Source, pk=shops.source_id)
    assert (source.kind, source.current_id, source.current.schema_hash) == (
        "table",
        shops.version_id,
        shops.schema_hash,
    )
    assert "Zanzibar" not in source.current.text

    assert acme.found("analyst", "turnover")[0] == f"{schema}.takings"
    assert acme.found("intern", "turnover") == catalog.tables(connector.pk, acme.actor("intern")) == []

    warehouse.execute("INSERT INTO notes VALUES ('a')", "ALTER TABLE notes ADD seen date", "DROP VIEW takings")
    sync = acme.sync("warehouse")
    assert (sync.added, sync.updated, sync.removed) == (0, 1, 1)
    after = {table.name: table for table in catalog.tables(connector.pk, acme.actor("analyst"))}
    assert (after["sales"], [column.name for column in after["notes"].columns]) == (sales, ["body", "seen"])
    assert catalog.as_it_was(connector.pk, before["notes"].schema_hash).columns == before["notes"].columns


@pytest.mark.parametrize("engine", warehouses.ENGINES)
def test_chinook_has_its_keys_and_its_total(engine):
    link = warehouses.chinook(engine).link()
    tables = {table.name: table for table in querying.introspect(link)}
    assert len(tables) == 11
    assert {key.to_table for key in tables["track"].foreign_keys} == {"album", "genre", "media_type"}
    assert str(querying.run(link, "SELECT sum(total) FROM invoice").rows[0][0]) == "2328.60"

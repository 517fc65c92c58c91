"""Databases that metrics are computed in. Callers use `querying` to run SQL, and `catalog` to know the tables."""

from apps.adapters.warehouses import config
from apps.connectors.kinds import Kind

_UNTRIED = "Its driver is an extra, and has never been run against a server."

_TYPES: list[tuple[str, str, str, type[config.WarehouseConfig]]] = [
    ("postgres", "PostgreSQL", "A PostgreSQL database, for metrics.", config.PostgresConfig),
    ("mysql", "MySQL", "A MySQL database, for metrics.", config.MysqlConfig),
    ("duckdb", "DuckDB", "A DuckDB file, or a folder of CSV, Parquet and XLSX files.", config.DuckdbConfig),
    ("sqlserver", "SQL Server", f"A SQL Server database. {_UNTRIED}", config.SqlserverConfig),
    ("snowflake", "Snowflake", f"A Snowflake database. {_UNTRIED}", config.SnowflakeConfig),
    ("bigquery", "BigQuery", f"A BigQuery dataset. {_UNTRIED}", config.BigqueryConfig),
]

KINDS = {
    name: Kind(
        name=name,
        label=label,
        description=description,
        config=settings,
        driver_module=f"{__name__}.driver",
        has_documents=True,
        takes_secret=issubclass(settings, config.ServerConfig),
    )
    for name, label, description, settings in _TYPES
}

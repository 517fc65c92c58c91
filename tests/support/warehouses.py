"""Real warehouses for tests. Each server is started once, when a test first needs it.

    warehouse = warehouses.create("postgres", "CREATE TABLE orders (id int)", "INSERT INTO orders VALUES (1)")
    warehouse.connect(acme)           # the connector `warehouse`, synced, for group:finance
    querying.run(warehouse.link(), "SELECT * FROM orders")   # or with no connector at all

`chinook(engine)` is shared by all tests, so none may change it.
"""

import atexit
import csv
import json
import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote

import duckdb
import psycopg
import pymysql
import pytest

from apps.adapters.warehouses import KINDS
from apps.adapters.warehouses.pool import POOL
from apps.connectors.kinds import Link
from apps.connectors.models import Connector
from apps.core.models import Secret
from cortex.home import free_port
from cortex.local.programs import Bundle, program
from tests.support.servers import eventually

ENGINES = ["postgres", "duckdb", "mysql"]
PASSWORD = "r3ad-only/p@ss"
MYSQL = Bundle("mysql-9", "MySQL", ["mysql-server 9.*"])
CHINOOK = Path(os.environ.get("CORTEX_TEST_DATA", "absent"), "databases/chinook").resolve()
UNPRIVILEGED = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


@dataclass
class Warehouse:
    engine: str
    database: str
    config: dict

    def as_owner(self):
        """A connection that can write."""
        if self.engine == "duckdb":
            POOL.close_idle()
            return closing(duckdb.connect(self.config["path"]))
        return closing(_owner(self.engine, self.database))

    def execute(self, *statements):
        """As the owner. Returns the last statement's rows."""
        with self.as_owner() as connection, closing(connection.cursor()) as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []

    def link(self, password=PASSWORD, trusted=True, **config):
        secret = Secret(name="password")
        secret.set_value(password)
        settings = KINDS[self.engine].config.model_validate(self.config | config)
        return Link(uuid.uuid4(), "warehouse", settings, trusted, secret, {})

    def connect(self, company, name="warehouse", readers=("group:finance",), config=None, **fields):
        given = self.config | (config or {})
        if "url" in given:
            given["url"] = with_password(given["url"])
        company.arrange(
            connectors=[{"name": name, "type": self.engine, "config": given, "readers": [*readers], **fields}]
        )
        sync = company.sync(name)
        assert not sync.error, sync.error
        return company.get(Connector, name=name)


def with_password(url):
    return url.replace("@", f":{quote(PASSWORD, safe='')}@")


def create(engine, *statements):
    """A new database, whose role `reader` can read all that it has or will have."""
    name = f"d{uuid.uuid4().hex[:12]}"
    if engine == "duckdb":
        warehouse = Warehouse(engine, name, {"path": str(_folder("duckdb") / f"{name}.duckdb")})
    else:
        with closing(_owner(engine)) as connection, connection.cursor() as cursor:
            cursor.execute(f"CREATE DATABASE {name}")
            if engine == "mysql":
                cursor.execute(f"GRANT SELECT ON {name}.* TO reader")
        scheme = "postgresql" if engine == "postgres" else engine
        url = f"{scheme}://reader@127.0.0.1:{port(engine)}/{name}"
        warehouse = Warehouse(engine, name, {"url": url} | ({"schemas": [name]} if engine == "mysql" else {}))
    warehouse.execute("SELECT 1", *statements)
    return warehouse


@cache
def chinook(engine):
    if not CHINOOK.is_dir():
        pytest.skip("Chinook is not in $CORTEX_TEST_DATA/databases")
    tables = _parents_first(json.loads((CHINOOK / "schema.json").read_text())["tables"])
    warehouse = create(engine, *(_definition(table, engine) for table in tables))
    with warehouse.as_owner() as connection, closing(connection.cursor()) as cursor:
        for table in tables:
            name, path = table["name"], CHINOOK / table["file"]
            if engine == "duckdb":
                cursor.execute(f"COPY {name} FROM '{path}' (HEADER)")
            elif engine == "postgres":
                with cursor.copy(f"COPY {name} FROM STDIN (FORMAT csv, HEADER)") as copy:
                    copy.write(path.read_bytes())
            else:
                with path.open(encoding="utf-8", newline="") as file:
                    header, *rows = ([value or None for value in row] for row in csv.reader(file))
                cursor.executemany(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(header))})", rows)
    return warehouse


def _parents_first(tables):
    ordered = {}
    while len(ordered) < len(tables):
        for table in tables:
            if all(key["references_table"] in (*ordered, table["name"]) for key in table["foreign_keys"]):
                ordered.setdefault(table["name"], table)
    return list(ordered.values())


def _definition(table, engine):
    parts = [f"{c['name']} {c['type']}{'' if c['nullable'] else ' NOT NULL'}" for c in table["columns"]]
    parts.append(f"PRIMARY KEY ({', '.join(table['primary_key'])})")
    for key in table["foreign_keys"]:
        if engine != "duckdb" or key["references_table"] != table["name"]:  # DuckDB cannot load those in one go
            target = f"{key['references_table']} ({', '.join(key['references_columns'])})"
            parts.append(f"FOREIGN KEY ({', '.join(key['columns'])}) REFERENCES {target}")
    definition = f"CREATE TABLE {table['name']} ({', '.join(parts)})"
    return definition.replace(" timestamp", " datetime") if engine == "mysql" else definition


@cache
def _folder(name):
    folder = Path(tempfile.mkdtemp(prefix=f"cortex-{name}-"))
    atexit.register(shutil.rmtree, folder)
    if UNPRIVILEGED:
        shutil.chown(folder, "nobody")
    return folder


def _owner(engine, database=None, at=None):
    at = at or port(engine)
    if engine == "postgres":
        return psycopg.connect(host="127.0.0.1", port=at, user="owner", dbname=database or "postgres", autocommit=True)
    return pymysql.connect(
        host="127.0.0.1", port=at, user="root", database=database, autocommit=True, ssl_disabled=True
    )


@cache
def port(engine):
    folder, at = _folder(engine), free_port()
    options = {"cwd": "/", "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **UNPRIVILEGED}
    if engine == "postgres":
        initdb = [program("initdb"), folder / "data", "--username=owner", "--encoding=UTF8", "--no-sync"]
        subprocess.run(
            [*initdb, "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"], check=True, **options
        )
        rules = ["host all owner 127.0.0.1/32 trust", "host all all 127.0.0.1/32 scram-sha-256", "local all all md5"]
        (folder / "data/pg_hba.conf").write_text("\n".join(rules))
        command = [program("postgres"), "-D", folder / "data", "-F", "-h", "127.0.0.1", "-k", folder, "--jit=off"]
        role = f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data"
    else:
        command = [program("mysqld", MYSQL), "--no-defaults", f"--datadir={folder}/data", f"--socket={folder}/socket"]
        command += ["--skip-log-bin", "--performance-schema=OFF", "--innodb-doublewrite=OFF", "--loose-mysqlx=OFF"]
        command += ["--innodb-redo-log-capacity=8M", "--innodb-flush-method=nosync", "--bind-address=127.0.0.1"]
        command += [f"--tmpdir={folder}"]  # its user may not write to the run's own
        subprocess.run([*command, "--initialize-insecure"], check=True, **options)
        role = f"CREATE USER reader IDENTIFIED BY '{PASSWORD}'"
    server = subprocess.Popen([*command, f"--port={at}"], **options)

    @atexit.register
    def stop():
        server.send_signal(3 if engine == "postgres" else 9)  # at once: the data is thrown away
        server.wait()

    def answers():
        with suppress(psycopg.OperationalError, pymysql.OperationalError):
            return _owner(engine, at=at)

    with closing(eventually(answers)) as connection, connection.cursor() as cursor:
        cursor.execute(role)
    return at


def socket_path(engine):
    return _folder(engine) / ("socket" if engine == "mysql" else "")

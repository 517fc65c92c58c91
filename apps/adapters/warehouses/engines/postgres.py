"""PostgreSQL. Each statement has a read-only transaction that carries its settings, as a pooler in between needs."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any, cast

import psycopg
from psycopg import errors
from psycopg.sql import SQL, Identifier

from apps.adapters.warehouses import engines
from apps.adapters.warehouses.engines import Estimate, Result
from apps.adapters.warehouses.tables import Table, assemble
from apps.core.errors import CortexError, Denied, Invalid, Timeout, UpstreamAuth, UpstreamDown

BEGIN = SQL(
    "BEGIN READ ONLY; SET LOCAL statement_timeout = {milliseconds}; SET LOCAL search_path = {schema};"
    "SET LOCAL timezone = 'UTC'; SET LOCAL standard_conforming_strings = on"
)
PROPER_ROLE = SQL("""CREATE ROLE cortex_reader LOGIN PASSWORD 'choose one';
GRANT USAGE ON SCHEMA {schema} TO cortex_reader;
GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO cortex_reader;
ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} GRANT SELECT ON TABLES TO cortex_reader;""")

# Every role that it could become counts. What a stock server lets everyone do (temporary tables, and before version 15
# creating in `public`) does not; the read-only transaction stops that.
WRITE_RIGHT = """
WITH own AS MATERIALIZED (SELECT * FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER'))
SELECT 'is a superuser' FROM own WHERE rolsuper
UNION ALL SELECT 'can create roles or databases' FROM own WHERE rolcreaterole OR rolcreatedb
UNION ALL SELECT 'is a member of ' || rolname FROM own
    WHERE rolname IN ('pg_write_all_data', 'pg_write_server_files', 'pg_read_server_files', 'pg_execute_server_program')
UNION ALL SELECT format('can write to %s.%s', nspname, relname)
    FROM own, pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND (relowner = own.oid OR
        has_schema_privilege(own.oid, n.oid, 'USAGE') AND (has_table_privilege(own.oid, c.oid, 'DELETE, TRUNCATE')
        OR has_any_column_privilege(own.oid, c.oid, 'INSERT, UPDATE')))
UNION ALL SELECT 'can create tables in ' || nspname FROM own, pg_namespace n
    WHERE nspname !~ '^pg_' AND has_schema_privilege(own.oid, n.oid, 'CREATE')
    AND NOT has_schema_privilege('public', n.oid, 'CREATE')
UNION ALL SELECT 'can create schemas' FROM own WHERE has_database_privilege(own.oid, current_database(), 'CREATE')
LIMIT 1
"""
COLUMNS = """
SELECT nspname, relname, relkind IN ('v', 'm'), about.description,
    attname, format_type(atttypid, atttypmod), NOT attnotnull, comment.description
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
LEFT JOIN pg_description about ON (about.objoid, about.classoid, about.objsubid) = (c.oid, c.tableoid, 0)
LEFT JOIN pg_description comment ON (comment.objoid, comment.classoid, comment.objsubid) = (c.oid, c.tableoid, attnum)
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND attnum > 0 AND NOT attisdropped
    AND nspname !~ '^pg_' AND nspname <> 'information_schema'
    AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, attnum, 'SELECT')
ORDER BY nspname, relname, attnum
"""
# From pg_constraint, since information_schema hides keys from a role that can only read.
KEYS = """
SELECT n.nspname, c.relname, conname,
    CASE contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' ELSE 'FOREIGN KEY' END,
    a.attname, far_n.nspname, far_c.relname, far_a.attname
FROM pg_constraint CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY AS key(near, far, place)
JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON (a.attrelid, a.attnum) = (conrelid, near)
LEFT JOIN pg_class far_c ON far_c.oid = confrelid LEFT JOIN pg_namespace far_n ON far_n.oid = far_c.relnamespace
LEFT JOIN pg_attribute far_a ON (far_a.attrelid, far_a.attnum) = (confrelid, far)
WHERE contype IN ('p', 'u', 'f') ORDER BY place
"""


class Session(engines.BaseSession):
    errors = (psycopg.Error,)

    @staticmethod
    def placeholder(number: int) -> str:
        return f"${number}"

    def open(self) -> None:
        endpoint = self.config.endpoint
        # All that libpq would otherwise take from the server's environment or home, and lend to whoever chose the URL.
        options: dict[str, Any] = {
            "password": self.password,
            "passfile": "/dev/null/none",
            "sslcertmode": "disable",
            "gssencmode": "disable",
            "require_auth": "!gss,!sspi,!oauth",
            "options": "",
            "host": endpoint.host,
            "hostaddr": "",
        }
        if not endpoint.is_socket:
            addresses = endpoint.addresses(trusted=self.link.trusted)
            mode = engines.tls_mode(self.config, addresses)
            hosts = ",".join([endpoint.host] * len(addresses))
            options |= {"host": hosts, "hostaddr": ",".join(addresses), "sslmode": mode}
            if mode.startswith("verify"):
                options["sslrootcert"] = engines.ca_file(self.config)
        self._connection = psycopg.connect(
            user=endpoint.user,
            dbname=endpoint.database,
            port=endpoint.port or 5432,
            connect_timeout=engines.CONNECT_SECONDS,
            keepalives_idle=30,  # with the next, frees a thread whose server has vanished
            tcp_user_timeout=60_000,
            application_name="cortex",
            client_encoding="UTF8",
            autocommit=True,
            prepare_threshold=None,
            cursor_factory=psycopg.RawCursor,
            **options,
        )

    def close(self) -> None:
        self._connection.close()

    def interrupt(self) -> None:
        self._connection.cancel_safe(timeout=engines.CONNECT_SECONDS)

    def select(self, sql: str, values: list[Any], most_rows: int) -> Result:
        with self._reading(self.config.home_schema, self.config.timeout_seconds) as cursor:
            # Streaming uses the extended protocol, in which the server refuses a second statement.
            stream = cast("Generator[Any, None, None]", cursor.stream(sql, values))
            with closing(stream) as rows:
                result, self.is_usable = engines.collect([], rows, most_rows)
            if cursor.description is None:  # a stream without rows does not say what its columns were
                return Result(self._describe(), [], False)
            return Result([column.name for column in cursor.description], result.rows, result.truncated)

    def explain(self, sql: str, values: list[Any]) -> Estimate:
        plan = self.select(f"EXPLAIN (FORMAT JSON) {sql}", values, 1).rows[0][0][0]["Plan"]
        return Estimate(plan["Total Cost"], plan["Plan Rows"], "PostgreSQL's cost units")

    def tables(self) -> list[Table]:
        with self._reading("pg_catalog", engines.CATALOG_SECONDS) as cursor:
            return assemble(cursor.execute(COLUMNS).fetchall(), cursor.execute(KEYS).fetchall())

    def write_right(self) -> str:
        with self._reading("pg_catalog", engines.CATALOG_SECONDS) as cursor:
            found = cursor.execute(WRITE_RIGHT).fetchone()
        return found[0] if found else ""

    def proper_role(self) -> str:
        return PROPER_ROLE.format(schema=Identifier(self.config.home_schema)).as_string()

    def translate(self, error: psycopg.Error) -> CortexError:
        name, state, said = self.link.name, error.sqlstate or "", error.diag.message_primary or error
        if isinstance(error, errors.ReadOnlySqlTransaction | errors.ActiveSqlTransaction):
            return Denied(engines.READ_ONLY)
        if isinstance(error, errors.QueryCanceled):
            return Timeout(f"{name} stopped the query: {said}.")
        if isinstance(error, psycopg.DataError) or state.startswith("P0"):
            return Invalid(engines.BAD_VALUE.format(kind=type(error).__name__))
        if not isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
            return engines.refusal(self.link, said)
        self.is_usable = False
        if "password" in str(error) or "pg_hba.conf" in str(error):  # a failure to connect has no SQLSTATE
            return UpstreamAuth(f"{name} did not accept the role or its password. Check the URL and the secret.")
        return UpstreamDown(f"{name} cannot be reached: {engines.first_line(said).rpartition('failed: ')[2]}")

    @contextmanager
    def _reading(self, schema: str, seconds: int) -> Iterator[psycopg.Cursor[Any]]:
        with self._connection.cursor() as cursor:
            cursor.execute(BEGIN.format(milliseconds=seconds * 1000, schema=Identifier(schema)))
            try:
                yield cursor
            finally:
                if not self._connection.closed:
                    self._connection.rollback()

    def _describe(self) -> list[str]:
        described = self._connection.pgconn.describe_prepared(b"")
        return [(described.fname(n) or b"").decode() for n in range(described.nfields)]

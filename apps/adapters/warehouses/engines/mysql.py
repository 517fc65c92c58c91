"""MySQL 8 and later. PyMySQL sends one statement at a time, and never a local file."""

import json
import re
import socket
import ssl
from collections.abc import Iterator
from typing import Any

import pymysql
from pymysql.cursors import SSCursor

from apps.adapters.warehouses import engines
from apps.adapters.warehouses.engines import Estimate, Result
from apps.adapters.warehouses.tables import Table, assemble
from apps.core.errors import CortexError, Denied, Invalid, Timeout, UpstreamAuth, UpstreamDown

# The mode is fixed so that the server reads quotes and backslashes as the validator did. By default, a quotient is cut
# to four more digits and GROUP_CONCAT to 1,024 bytes, both silently.
SETTINGS = """SET SESSION transaction_read_only = ON, max_execution_time = {milliseconds}, time_zone = '+00:00',
sql_mode = 'ONLY_FULL_GROUP_BY', div_precision_increment = 16, group_concat_max_len = {largest},
sql_select_limit = 18446744073709551615"""
HARMLESS = {"USAGE", "SELECT", "SHOW VIEW", "SHOW DATABASES", "SHOW_ROUTINE", "PROCESS", "REPLICATION CLIENT"}
OWN_SCHEMAS = "('mysql', 'sys', 'information_schema', 'performance_schema')"
COLUMNS = f"""
SELECT table_schema, table_name, table_type = 'VIEW', IF(table_type = 'VIEW', '', table_comment),
    column_name, column_type, is_nullable = 'YES', column_comment
FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
WHERE table_schema NOT IN {OWN_SCHEMAS} ORDER BY table_schema, table_name, ordinal_position
"""  # noqa: S608
KEYS = f"""
SELECT table_schema, table_name, constraint_name,
    IF(referenced_table_name IS NOT NULL, 'FOREIGN KEY', IF(constraint_name = 'PRIMARY', 'PRIMARY KEY', 'UNIQUE')),
    column_name, referenced_table_schema, referenced_table_name, referenced_column_name
FROM information_schema.key_column_usage WHERE table_schema NOT IN {OWN_SCHEMAS} ORDER BY ordinal_position
"""  # noqa: S608
AMBIGUOUS = 1052
_QUOTED = r"`(?:[^`]|``)*`"
SIGN_IN_REFUSED, READ_ONLY, TIMED_OUT, SERVER_GOING = {1044, 1045, 1862, 3118}, 1792, 3024, {1040, 1053, 4031}


class Session(engines.BaseSession):
    errors = (pymysql.Error, OSError)

    def open(self) -> None:
        self._connection = self._connect()
        milliseconds = self.config.timeout_seconds * 1000
        self._all(SETTINGS.format(milliseconds=milliseconds, largest=engines.LARGEST_RESULT + 1))

    def close(self) -> None:
        self._connection.close()

    def interrupt(self) -> None:
        with self._connect() as other, other.cursor() as cursor:
            cursor.execute("KILL QUERY %s", [self._connection.thread_id()])

    def select(self, sql: str, values: list[Any], most_rows: int) -> Result:
        cursor = self._connection.cursor(SSCursor)
        cursor.execute(sql, values or None)
        self.is_usable = False
        if not cursor.description:  # so it was no query, and may have changed the session
            raise Denied(engines.READ_ONLY)
        try:
            names = [column[0] for column in cursor.description]
            result, self.is_usable = engines.collect(names, iter(cursor.fetchone, None), most_rows)
        finally:
            if not self.is_usable:  # PyMySQL has no public way to leave the remaining rows unread
                cursor._result.unbuffered_active = False  # type: ignore[attr-defined]
        return result

    def explain(self, sql: str, values: list[Any]) -> Estimate:
        plan = json.loads(self.select(f"EXPLAIN FORMAT=JSON {sql}", values, 1).rows[0][0])
        costs = [*_find(plan, "query_cost"), *_find(plan, "estimated_total_cost")]
        rows = next(_find(plan, "estimated_rows"), max(_find(plan, "rows_produced_per_join"), default=None))
        return Estimate(max(costs, default=None), None if rows is None else round(rows), "MySQL's cost units")

    def tables(self) -> list[Table]:
        return assemble(self._all(COLUMNS), self._all(KEYS))

    def write_right(self) -> str:
        # A role that it could switch on counts too.
        roles = self._all("SELECT role_name, role_host FROM information_schema.applicable_roles")
        using = ", ".join(self._connection.escape(name) + "@" + self._connection.escape(host) for name, host in roles)
        for (grant,) in self._all(f"SHOW GRANTS FOR CURRENT_USER() USING {using}" if roles else "SHOW GRANTS"):
            bare = re.sub(r" \([^)]*\)", "", re.sub(_QUOTED, "", grant))
            if found := re.match(r"GRANT (.+?) ON ", bare):
                rights = [right.strip() for right in found[1].split(",") if right.strip() not in HARMLESS]
                if rights or bare.endswith("WITH GRANT OPTION"):
                    return f"has the privilege {rights[0] if rights else 'GRANT OPTION'}"
        return ""

    def proper_role(self) -> str:
        schema = self.config.home_schema.replace("`", "``")
        return f"CREATE USER cortex_reader IDENTIFIED BY 'choose one';\nGRANT SELECT ON `{schema}`.* TO cortex_reader;"

    def translate(self, error: Exception) -> CortexError:
        name = self.link.name
        number, said = error.args[:2] if len(error.args) > 1 else (0, error)
        if number == READ_ONLY:
            return Denied(engines.READ_ONLY)
        if number == TIMED_OUT:
            return Timeout(f"{name} stopped the query at its time-out.")
        if number in SIGN_IN_REFUSED:
            return UpstreamAuth(f"{name} did not accept the user, its password or the database. Check all three.")
        if not isinstance(number, int) or number < 1000 or 2000 <= number < 3000 or number in SERVER_GOING:
            self.is_usable = False
            return UpstreamDown(f"{name} cannot be reached: {engines.first_line(said)}")
        if number == AMBIGUOUS or str(getattr(error, "sqlstate", "")).startswith("42"):  # these quote no value
            return engines.refusal(self.link, said)
        return Invalid(engines.BAD_VALUE.format(kind=f"MySQL error {number}"))

    def _all(self, sql: str) -> tuple[tuple[Any, ...], ...]:
        with self._connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall()

    def _connect(self) -> "pymysql.Connection[Any]":
        endpoint = self.config.endpoint
        addresses = [] if endpoint.is_socket else endpoint.addresses(trusted=self.link.trusted)
        mode = engines.tls_mode(self.config, addresses) if addresses else "disable"
        connection = pymysql.connect(
            host=endpoint.host,
            unix_socket=endpoint.host if endpoint.is_socket else None,
            user=endpoint.user,
            password=self.password.encode(),
            database=self.config.home_schema,
            charset="utf8mb4",
            autocommit=True,
            read_timeout=self.config.timeout_seconds + engines.CONNECT_SECONDS,
            ssl=None if mode in ("disable", "prefer") else self._tls(mode),
            ssl_disabled=mode == "disable",
            defer_connect=True,
        )
        connection.connect(_open_socket(addresses, endpoint.port or 3306) if addresses else None)
        return connection

    def _tls(self, mode: str) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.config.ca_file or None)
        context.check_hostname = mode == "verify-full"
        context.verify_mode = ssl.CERT_NONE if mode == "require" else ssl.CERT_REQUIRED
        return context


def _open_socket(addresses: list[str], port: int) -> socket.socket:
    try:
        opened = socket.create_connection((addresses[0], port), engines.CONNECT_SECONDS)
    except OSError:
        if addresses[1:]:
            return _open_socket(addresses[1:], port)
        raise
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return opened


def _find(plan: Any, key: str) -> Iterator[float]:
    """Outermost first."""
    if isinstance(plan, dict):
        if key in plan:
            yield float(plan[key])
        plan = list(plan.values())
    for part in plan if isinstance(plan, list) else ():
        yield from _find(part, key)

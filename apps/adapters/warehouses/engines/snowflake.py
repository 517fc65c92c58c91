"""Snowflake. It has no read-only transaction, so the role's rights are the guard. Never run against a server."""

import json
import re
from typing import Any

import snowflake.connector

from apps.adapters.warehouses import engines
from apps.adapters.warehouses.engines import Estimate, Result
from apps.adapters.warehouses.spelling import identifier
from apps.adapters.warehouses.tables import Table, assemble
from apps.core.errors import CortexError, Invalid

HARMLESS = {"USAGE", "SELECT", "REFERENCES", "MONITOR", "OPERATE", "READ"}
COLUMNS = """
SELECT table_schema, table_name, table_type LIKE '%VIEW', t.comment AS about,
    column_name, data_type, is_nullable = 'YES', c.comment
FROM information_schema.columns c JOIN information_schema.tables t USING (table_schema, table_name)
WHERE table_schema <> 'INFORMATION_SCHEMA' ORDER BY table_schema, table_name, ordinal_position
"""
PROPER_ROLE = """CREATE ROLE cortex_reader;
GRANT USAGE ON WAREHOUSE your_warehouse TO ROLE cortex_reader;
GRANT USAGE ON DATABASE {database} TO ROLE cortex_reader;
GRANT USAGE ON ALL SCHEMAS IN DATABASE {database} TO ROLE cortex_reader;
GRANT SELECT ON ALL TABLES IN DATABASE {database} TO ROLE cortex_reader;
GRANT ROLE cortex_reader TO USER your_user;"""


class Session(engines.BaseSession):
    errors = (snowflake.connector.Error,)

    @staticmethod
    def placeholder(number: int) -> str:
        return f":{number}"

    def open(self) -> None:
        endpoint = self.config.endpoint
        account = endpoint.host.removesuffix(".snowflakecomputing.com")
        if not self.link.trusted and not re.fullmatch(r"[\w-]+", account):  # such as a private link's
            raise Invalid("Give the account as ORGANISATION-ACCOUNT. Only the operator may use another form.")
        self._connection = snowflake.connector.connect(
            account=account,
            user=endpoint.user,
            password=self.password,
            database=endpoint.database,
            schema=identifier(self.config.home_schema),
            login_timeout=engines.CONNECT_SECONDS,
            paramstyle="numeric",
            arrow_number_to_decimal=True,
            session_parameters={"STATEMENT_TIMEOUT_IN_SECONDS": self.config.timeout_seconds, "TIMEZONE": "UTC"},
            **endpoint.options,
        )
        self._all("USE SECONDARY ROLES NONE")

    def close(self) -> None:
        self._connection.close()

    def interrupt(self) -> None:
        self._connection.cursor().execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({self._connection.session_id})")

    def select(self, sql: str, values: list[Any], most_rows: int) -> Result:
        with self._connection.cursor() as cursor:
            cursor.execute(sql, values or None, num_statements=1)
            return engines.collect([column.name for column in cursor.description], cursor, most_rows)[0]

    def explain(self, sql: str, values: list[Any]) -> Estimate:
        plan = json.loads(self.select(f"EXPLAIN USING JSON {sql}", values, 1).rows[0][0])
        return Estimate(plan.get("GlobalStats", {}).get("bytesAssigned"), None, "bytes read")

    def tables(self) -> list[Table]:
        keys: list[tuple[Any, ...]] = [
            (key["schema_name"], key["table_name"], "", "PRIMARY KEY", key["column_name"], None, None, None)
            for key in self._keys("PRIMARY")
        ]
        for key in self._keys("IMPORTED"):
            near, far = (
                [key[f"{side}_{part}_name"] for part in ("schema", "table", "column")] for side in ("fk", "pk")
            )
            keys.append((near[0], near[1], key["fk_name"], "FOREIGN KEY", near[2], *far))
        return assemble((list(row.values()) for row in self._all(COLUMNS)), keys)

    def write_right(self) -> str:
        current = self._all("SELECT CURRENT_ROLE() AS name")[0]["NAME"]
        pending, seen = [f"ROLE {identifier(current)}", "ROLE PUBLIC"], set()
        while pending:
            seen.add(role := pending.pop())
            for grant in self._all(f"SHOW GRANTS TO {role}"):
                is_ours = grant["name"].split(".")[0].strip('"').upper() == self.config.database.upper()
                # Snowflake itself grants PUBLIC some rights outside customers' databases.
                if grant["privilege"] not in HARMLESS and (is_ours or role == f"ROLE {identifier(current)}"):
                    return f"has the privilege {grant['privilege']} on {grant['name']}"
                inherited = f"{grant['granted_on'].replace('_', ' ')} {grant['name']}"
                if grant["granted_on"].endswith("ROLE") and inherited not in seen and "SNOWFLAKE." not in inherited:
                    pending.append(inherited)
        return ""

    def proper_role(self) -> str:
        return PROPER_ROLE.format(database=self.config.database)

    def translate(self, error: Any) -> CortexError:
        state = error.sqlstate or ""
        if state.startswith("22"):
            return Invalid(engines.BAD_VALUE.format(kind=f"Snowflake error {error.errno}"))
        if state.startswith("42"):
            return engines.refusal(self.link, " ".join(error.msg.split()))
        return super().translate(error)

    def _keys(self, kind: str) -> list[dict[str, Any]]:
        return sorted(self._all(f"SHOW {kind} KEYS IN DATABASE"), key=lambda key: key["key_sequence"])

    def _all(self, sql: str) -> list[dict[str, Any]]:
        with self._connection.cursor(snowflake.connector.DictCursor) as cursor:
            return cursor.execute(sql).fetchall()

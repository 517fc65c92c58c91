"""SQL Server, through pymssql. It has no read-only transaction, so each is rolled back. Never run against a server."""

import re
from typing import Any

import pymssql

from apps.adapters.warehouses import engines
from apps.adapters.warehouses.engines import Estimate, Result
from apps.adapters.warehouses.tables import Table, assemble
from apps.core.errors import CortexError, Invalid, UpstreamAuth

WRITE_RIGHT = """
SELECT 'is a sysadmin' WHERE IS_SRVROLEMEMBER('sysadmin') = 1
UNION ALL SELECT 'has the permission ' + permission_name FROM fn_my_permissions(NULL, 'DATABASE')
    WHERE permission_name NOT IN ('CONNECT', 'SELECT', 'SHOWPLAN') AND permission_name NOT LIKE 'VIEW %'
UNION ALL SELECT 'can write to ' + name FROM sys.objects
    CROSS JOIN (VALUES ('INSERT'), ('UPDATE'), ('DELETE'), ('ALTER')) AS wanted(permission) WHERE type IN ('U', 'V')
    AND HAS_PERMS_BY_NAME(QUOTENAME(SCHEMA_NAME(schema_id)) + '.' + QUOTENAME(name), 'OBJECT', permission) = 1
"""
COLUMNS = """
SELECT SCHEMA_NAME(o.schema_id), o.name, IIF(o.type = 'V', 1, 0), '',
    c.name, TYPE_NAME(c.user_type_id), c.is_nullable, ''
FROM sys.objects o JOIN sys.columns c ON c.object_id = o.object_id
WHERE o.type IN ('U', 'V') AND o.is_ms_shipped = 0 ORDER BY 1, 2, c.column_id
"""
KEYS = """
SELECT k.TABLE_SCHEMA, k.TABLE_NAME, k.CONSTRAINT_NAME, c.CONSTRAINT_TYPE,
    k.COLUMN_NAME, far.TABLE_SCHEMA, far.TABLE_NAME, far.COLUMN_NAME
FROM INFORMATION_SCHEMA.KEY_COLUMN_USAGE k JOIN INFORMATION_SCHEMA.TABLE_CONSTRAINTS c
    ON c.CONSTRAINT_SCHEMA = k.CONSTRAINT_SCHEMA AND c.CONSTRAINT_NAME = k.CONSTRAINT_NAME
LEFT JOIN INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS r
    ON r.CONSTRAINT_SCHEMA = k.CONSTRAINT_SCHEMA AND r.CONSTRAINT_NAME = k.CONSTRAINT_NAME
LEFT JOIN INFORMATION_SCHEMA.KEY_COLUMN_USAGE far ON far.CONSTRAINT_SCHEMA = r.UNIQUE_CONSTRAINT_SCHEMA
    AND far.CONSTRAINT_NAME = r.UNIQUE_CONSTRAINT_NAME AND far.ORDINAL_POSITION = k.ORDINAL_POSITION
ORDER BY k.ORDINAL_POSITION
"""
SIGN_IN_REFUSED = "18456"


class Session(engines.BaseSession):
    errors = (pymssql.Error,)

    @staticmethod
    def placeholder(number: int) -> str:
        return f"@p{number}"

    def open(self) -> None:
        self._connection = self._connect()
        ((schema,),) = self._all("SELECT SCHEMA_NAME()")
        if schema.lower() != self.config.home_schema.lower():  # a session cannot choose another
            raise Invalid(f"The user's default schema is {schema}. Set default_schema to that, or change the user's.")

    def close(self) -> None:
        self._connection.close()

    def interrupt(self) -> None:
        self.is_usable = False
        self._connection._conn.cancel()

    def select(self, sql: str, values: list[Any], most_rows: int) -> Result:
        cursor = self._connection.cursor()
        self.is_usable = False  # closing rolls back too
        if values:
            declared = ", ".join(f"@p{n} {_type_of(value)}" for n, value in enumerate(values, start=1))
            cursor.execute("EXEC sp_executesql %s, %s" + ", %s" * len(values), (sql, declared, *values))
        else:
            cursor.execute(sql)
        result, is_whole = engines.collect([column[0] for column in cursor.description or ()], cursor, most_rows)
        if is_whole:
            self._connection.rollback()
            self.is_usable = True
        return result

    def explain(self, sql: str, values: list[Any]) -> Estimate:
        declared = "".join(f"DECLARE @p{n} {_type_of(value)}; " for n, value in enumerate(values, start=1))
        self.is_usable = False  # from here on it only gives plans
        cursor = self._connection.cursor()
        cursor.execute("SET SHOWPLAN_XML ON")
        plan = self._all(declared + sql)[0][0]
        cost, rows = (re.findall(rf'Statement{name}="([^"]+)"', plan) for name in ("SubTreeCost", "EstRows"))
        return Estimate(float(cost[-1]) if cost else None, round(float(rows[-1])) if rows else None, "subtree cost")

    def tables(self) -> list[Table]:
        return assemble(self._all(COLUMNS), self._all(KEYS))

    def write_right(self) -> str:
        return next((right for (right,) in self._all(WRITE_RIGHT)), "")

    def proper_role(self) -> str:
        return (
            "CREATE LOGIN cortex_reader WITH PASSWORD = 'choose one';\nCREATE USER cortex_reader;\n"
            "GRANT SELECT, SHOWPLAN TO cortex_reader;"
        )

    def translate(self, error: Exception) -> CortexError:
        if not hasattr(self, "_connection") and SIGN_IN_REFUSED in str(error):
            return UpstreamAuth(f"{self.link.name} did not accept the user or its password.")
        if isinstance(error, pymssql.ProgrammingError):
            return engines.refusal(self.link, error)
        if hasattr(self, "_connection") and error.args and isinstance(error.args[0], int) and error.args[0] < 20000:
            return Invalid(engines.BAD_VALUE.format(kind=f"SQL Server error {error.args[0]}"))
        return super().translate(error)

    def _connect(self) -> Any:
        endpoint = self.config.endpoint
        return pymssql.connect(
            server=endpoint.addresses(trusted=self.link.trusted)[0],
            port=str(endpoint.port or 1433),
            user=endpoint.user,
            password=self.password,
            database=endpoint.database,
            login_timeout=engines.CONNECT_SECONDS,
            timeout=self.config.timeout_seconds,
            encryption="require",
            appname="cortex",
        )

    def _all(self, sql: str) -> list[Any]:
        cursor = self._connection.cursor()
        cursor.execute(sql)
        return cursor.fetchall()


def _type_of(value: Any) -> str:
    types = {"bool": "bit", "int": "bigint", "float": "float", "Decimal": "decimal(38, 12)", "date": "date"}
    return (types | {"datetime": "datetime2"}).get(type(value).__name__, "nvarchar(max)")

"""BigQuery. A dry run shows that a statement is a SELECT before it runs. Never run against a server."""

import json
from typing import Any

from google.api_core.exceptions import BadRequest, GoogleAPIError
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery
from google.oauth2.service_account import Credentials

from apps.adapters.warehouses import engines
from apps.adapters.warehouses.engines import Estimate, Result
from apps.adapters.warehouses.tables import Table, assemble
from apps.core.errors import CortexError, Denied, Invalid, UpstreamAuth

TOKEN_URL = "https://oauth2.googleapis.com/token"  # noqa: S105 - an address
WRITES = ["bigquery.tables.updateData", "bigquery.tables.update", "bigquery.tables.delete"]
TYPES = {"bool": "BOOL", "int": "INT64", "float": "FLOAT64", "Decimal": "BIGNUMERIC", "date": "DATE"}
COLUMNS = """
SELECT table_schema, table_name, table_type LIKE '%VIEW', '', column_name, data_type, is_nullable = 'YES', ''
FROM INFORMATION_SCHEMA.COLUMNS JOIN INFORMATION_SCHEMA.TABLES USING (table_schema, table_name)
WHERE is_hidden = 'NO' ORDER BY table_name, ordinal_position
"""


class Session(engines.BaseSession):
    errors = (GoogleAPIError, GoogleAuthError)
    _job: Any = None

    @staticmethod
    def placeholder(number: int) -> str:
        return f"@p{number}"

    def open(self) -> None:
        try:
            # Nothing else is taken from the key, since it could name another host to send requests to.
            key = {name: json.loads(self.password)[name] for name in ("client_email", "private_key")}
            credentials = Credentials.from_service_account_info(key | {"token_uri": TOKEN_URL})
        except (ValueError, KeyError, TypeError):
            raise UpstreamAuth(f"The secret of {self.link.name} must be a service account's JSON key.") from None
        self._client = bigquery.Client(self.config.database, credentials)

    def close(self) -> None:
        self._client.close()

    def interrupt(self) -> None:
        if self._job:
            self._job.cancel()

    def select(self, sql: str, values: list[Any], most_rows: int) -> Result:
        self.explain(sql, values)
        self._job = self._start(sql, values, self.config.home_schema)
        rows = self._job.result(max_results=most_rows + 1, page_size=1000)
        return engines.collect([field.name for field in rows.schema], (row.values() for row in rows), most_rows)[0]

    def explain(self, sql: str, values: list[Any]) -> Estimate:
        job = self._start(sql, values, self.config.home_schema, dry_run=True)
        if job.statement_type != "SELECT":
            raise Denied(engines.READ_ONLY)
        return Estimate(job.total_bytes_processed, None, "bytes read")

    def tables(self) -> list[Table]:
        datasets = self.config.schemas or [self.config.home_schema]
        return assemble(row.values() for dataset in datasets for row in self._start(COLUMNS, [], dataset).result())

    def write_right(self) -> str:
        """Rights are asked table by table. One table of each dataset shows those on the dataset and the project."""
        for dataset in self.config.schemas or [self.config.home_schema]:
            for table in self._client.list_tables(dataset, max_results=1):
                if held := self._client.test_iam_permissions(table.reference, WRITES).get("permissions"):
                    return f"has the permission {held[0]} in {dataset}"
        return ""

    def proper_role(self) -> str:
        grant = f"GRANT `roles/bigquery.dataViewer` ON SCHEMA `{self.config.home_schema}` TO 'serviceAccount:EMAIL';"
        return f"{grant}\n-- and give it roles/bigquery.jobUser on the project"

    def translate(self, error: Exception) -> CortexError:
        if isinstance(error, GoogleAuthError):
            return UpstreamAuth(f"{self.link.name} did not accept the service account's key.")
        if isinstance(error, BadRequest):  # only a job that ran can have met a value
            has_run = self._job is not None and self._job.error_result
            return (
                Invalid(engines.BAD_VALUE.format(kind="BadRequest")) if has_run else engines.refusal(self.link, error)
            )
        return super().translate(error)

    def _start(self, sql: str, values: list[Any], dataset: str, *, dry_run: bool = False) -> Any:
        self._job = None
        settings = bigquery.QueryJobConfig(
            dry_run=dry_run,
            default_dataset=f"{self.config.database}.{dataset}",
            job_timeout_ms=self.config.timeout_seconds * 1000,
            query_parameters=[
                bigquery.ScalarQueryParameter(f"p{number}", _type_of(value), value)
                for number, value in enumerate(values, start=1)
            ],
        )
        return self._client.query(sql, settings)


def _type_of(value: Any) -> str:
    moment = "TIMESTAMP" if getattr(value, "tzinfo", None) else "DATETIME"
    return (TYPES | {"datetime": moment}).get(type(value).__name__, "STRING")

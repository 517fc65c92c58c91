"""An HTTP API, whose chosen operations become tools."""

from typing import Any, Self

from pydantic import Field, model_validator

from apps.adapters import clear_text, settings
from apps.adapters.settings import Headers, SecretHeader, Url
from apps.connectors.kinds import Config, Kind

LONGEST_PASTED = 900_000


class HttpConfig(Config):
    url: Url = Field(
        title="URL",
        description="The address that the operations' paths are added to, such as https://api.example/v1.",
    )
    document_url: Url | None = Field(
        None, title="Address of the OpenAPI document", description="Version 3.0 or 3.1, in JSON or YAML."
    )
    document: str = Field(
        "",
        title="Or the document itself",
        description="Paste it here if it has no address.",
        max_length=LONGEST_PASTED,
        json_schema_extra={"widget": "textarea"},
    )
    operations: list[str] = Field(
        title="Operations",
        description="Those to offer as tools: an operationId, GET /orders/{id}, or a pattern such as list*.",
        min_length=1,
    )
    secret_header: SecretHeader = "Authorization"  # noqa: S105 - its name
    headers: Headers = {}

    @model_validator(mode="after")
    def _require_one_document(self) -> Self:
        if bool(self.document_url) == bool(self.document.strip()):
            raise ValueError("Give either the address of the OpenAPI document or the document itself")
        if self.url.query or self.url.fragment:
            raise ValueError("The url must end with its path, without ? or #")
        return self

    @property
    def address(self) -> str:
        """Cortex connects to both, so the operator's trust must cover both."""
        return f"{self.url} described at {self.document_url}" if self.document_url else str(self.url)

    @property
    def secret_names(self) -> set[str]:
        return settings.secret_names_in(*self.urls, *self.headers.values())

    @property
    def urls(self) -> list[Any]:
        return [url for url in (self.url, self.document_url) if url]

    @property
    def credentials_in_clear(self) -> list[str]:
        return clear_text.find(url=self.url, document_url=self.document_url, headers=self.headers)

    def check_open_to_staff(self) -> None:
        for url in self.urls:
            settings.check_open_to_staff(url)


KIND = Kind(
    name="http",
    label="HTTP API",
    description="Chosen operations of an OpenAPI document, as tools.",
    config=HttpConfig,
    driver_module=f"{__name__}.driver",
    has_tools=True,
    takes_secret=True,
)

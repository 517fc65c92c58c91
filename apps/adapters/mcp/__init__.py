"""An MCP server reached over streamable HTTP."""

from contextlib import suppress

from pydantic import AnyHttpUrl, Field, field_validator

from apps.connectors.kinds import Config, Kind
from apps.core import outbound


class McpConfig(Config):
    url: AnyHttpUrl = Field(title="URL", description="The server's MCP endpoint, such as https://tools.example/mcp.")
    secret_header: str = Field(
        "Authorization",
        title="Header for the secret",
        description="In Authorization, the secret is sent as a bearer token; in any other, as it is.",
        pattern=r"^[A-Za-z][A-Za-z0-9-]{0,63}$",
    )

    @field_validator("url")
    @classmethod
    def _refuse_credentials(cls, url: AnyHttpUrl) -> AnyHttpUrl:
        if url.username or url.password:
            raise ValueError("must not hold a name or password; give the connector a secret instead")
        return url

    @property
    def address(self) -> str:
        return str(self.url)

    def check_open_to_staff(self) -> None:
        with suppress(ValueError):  # a host name is checked as each connection opens
            outbound.check_open_to_staff((self.url.host or "").strip("[]"))


KIND = Kind(
    name="mcp",
    label="MCP server",
    description="The tools of an MCP server, reached over streamable HTTP.",
    config=McpConfig,
    driver_module=f"{__name__}.driver",
    has_tools=True,
    takes_secret=True,
)

"""A bucket of Amazon S3, or of any store that speaks its protocol."""

from typing import Any

from pydantic import AnyHttpUrl, Field, field_validator

from apps.adapters import settings
from apps.adapters.files.entries import Encoding
from apps.connectors.kinds import Config, Kind


class S3Config(Config):
    bucket: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{1,254}$")
    prefix: str = Field("", description="A folder within the bucket. If empty, all of it.", max_length=1024)
    endpoint: settings.Url | None = Field(None, description="Such as https://s3.example. If empty, Amazon's.")
    region: str = Field("us-east-1", pattern=r"^[a-z0-9-]{1,63}$")
    access_key_id: str = Field(
        "",
        title="Access key ID",
        description="Its secret key is the connector's secret. Leave both empty for a public bucket.",
        pattern=r"^[!-~]{0,256}$",
    )
    encoding: Encoding = ""

    @field_validator("prefix")
    @classmethod
    def _as_folder(cls, prefix: str) -> str:
        """So that `docs` does not take in `docs-private` too."""
        return f"{folder}/" if (folder := prefix.strip("/")) else ""

    @field_validator("endpoint")
    @classmethod
    def _refuse_query(cls, url: AnyHttpUrl | None) -> AnyHttpUrl | None:
        if url and (url.query is not None or url.fragment is not None):
            raise ValueError("must not hold a ? or # part")
        return url

    @property
    def bucket_url(self) -> str:
        return f"{str(self.urls[0]).rstrip('/')}/{self.bucket}"

    @property
    def urls(self) -> list[Any]:
        return [self.endpoint or AnyHttpUrl(f"https://s3.{self.region}.amazonaws.com")]

    @property
    def address(self) -> str:
        return f"{self.bucket_url}/{self.prefix}".removesuffix("/")

    def check_open_to_staff(self) -> None:
        settings.check_open_to_staff(self.urls[0])


KIND = Kind(
    name="s3",
    label="S3 bucket",
    description="Documents in Amazon S3 or a compatible store, to search, list and read.",
    config=S3Config,
    driver_module=f"{__name__}.driver",
    has_documents=True,
    has_tools=True,
    own_tools=True,
    takes_secret=True,
)

"""A folder on the server."""

import os
from pathlib import Path
from typing import Any

from django.conf import settings
from pydantic import Field, field_validator

from apps.adapters.files.entries import Encoding
from apps.connectors.kinds import Config, Kind
from apps.core.errors import Denied


class FilesConfig(Config):
    path: str = Field(title="Folder", description="Its full path on the server.", max_length=4096)
    encoding: Encoding = ""

    @field_validator("path")
    @classmethod
    def _require_full_path(cls, path: str) -> str:
        if not Path(path).is_absolute():
            raise ValueError("must be a full path, starting with /")
        return str(Path(path))

    @classmethod
    def as_written_in(cls, folder: Path, given: dict[str, Any]) -> dict[str, Any]:
        path = given.get("path")
        if not isinstance(path, str) or not path.strip():
            return given
        return given | {"path": os.path.normpath(folder / os.path.expanduser(path))}  # noqa: PTH111 - never raises

    @property
    def address(self) -> str:
        return self.path

    def check_open_to_staff(self) -> None:
        if not any(map(Path(self.path).resolve().is_relative_to, settings.CORTEX_STAFF_FOLDERS)):
            raise Denied(
                "Only the operator may point Cortex at this folder, or allow staff to with CORTEX_STAFF_FOLDERS."
            )


KIND = Kind(
    name="files",
    label="Folder",
    description="Documents in a folder on the server, to search, list and read.",
    config=FilesConfig,
    driver_module=f"{__name__}.driver",
    has_documents=True,
    has_tools=True,
    own_tools=True,
)

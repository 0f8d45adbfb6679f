"""The backend that `init` recorded for a root module."""

from pathlib import Path
from typing import Any

import msgspec

from tfmend.errors import TfmendError
from tfmend.runs.identity import digest
from tfmend.system.root.config import data_folder

# The first four each name a service's own namespace.
_PLACE = (
    *("bucket", "storage_account_name", "address", "organization"),
    *("container_name", "hostname", "endpoint", "endpoints", "profile", "workspaces"),
    *("key", "prefix", "path", "workspace_dir", "workspace_key_prefix"),
)


class Backend(msgspec.Struct):
    type: str = ""
    """Empty when there is no record."""
    config: dict[str, Any] | None = None

    def local_path(self, workspace: str) -> str:
        """Where the local backend keeps that state, from the root."""
        settings = self.config or {}
        if workspace == "default":
            return str(settings.get("path") or "terraform.tfstate")
        return f"{settings.get('workspace_dir') or 'terraform.tfstate.d'}/{workspace}/terraform.tfstate"

    def place(self) -> str:
        """A digest of where it keeps its states. Empty unless its settings alone say that."""
        settings = {name: value for name in _PLACE if (value := (self.config or {}).get(name))}
        is_whole = self.type in ("", "local") or not settings.keys().isdisjoint(_PLACE[:4])
        return digest([self.type or "local", settings], "") if is_whole else ""


class _Record(msgspec.Struct):
    backend: Backend | None = None
    terraform_version: str = ""
    """Recent releases of Terraform write it."""


def recorded_backend(root: Path) -> Backend:
    return _record(root).backend or Backend()


def tofu_may_have_initialised(root: Path) -> bool:
    return not _record(root).terraform_version


def _record(root: Path) -> _Record:
    path = data_folder(root) / "terraform.tfstate"
    if not path.is_file():
        return _Record()
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Record)
    except (OSError, ValueError, RecursionError):
        raise TfmendError(
            str(path), "cannot read the backend's settings from it", "Run `init -reconfigure` to write it again."
        ) from None

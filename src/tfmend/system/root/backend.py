"""The backend settings that `init` recorded in .terraform/terraform.tfstate."""

from pathlib import Path
from typing import Any

import msgspec

from tfmend.errors import TfmendError
from tfmend.runs.identity import digest
from tfmend.system.root.config import data_folder

# The settings that say where a backend keeps its states. Each of the first four is unique within its service, as a
# bucket's name is. Without one of those, the location may depend on the environment, as with PG_CONN_STR.
_LOCATION_SETTINGS = (
    *("bucket", "storage_account_name", "address", "organization"),
    *("container_name", "hostname", "endpoint", "endpoints", "profile", "workspaces"),
    *("key", "prefix", "path", "workspace_dir", "workspace_key_prefix"),
)


class Backend(msgspec.Struct):
    type: str = ""
    """Such as "s3". Empty when `init` recorded no backend."""
    config: dict[str, Any] | None = None

    def local_path(self, workspace: str) -> str:
        """The path of a workspace's state file under the local backend, relative to the root module."""
        settings = self.config or {}
        if workspace == "default":
            return str(settings.get("path") or "terraform.tfstate")
        return f"{settings.get('workspace_dir') or 'terraform.tfstate.d'}/{workspace}/terraform.tfstate"

    def place(self) -> str:
        """A digest of where the backend keeps its states. Empty if the recorded settings alone do not show where."""
        settings = {name: value for name in _LOCATION_SETTINGS if (value := (self.config or {}).get(name))}
        is_identified = self.type in ("", "local") or not settings.keys().isdisjoint(_LOCATION_SETTINGS[:4])
        return digest([self.type or "local", settings], "") if is_identified else ""


class _InitRecord(msgspec.Struct):
    backend: Backend | None = None
    terraform_version: str = ""
    """Recent releases of Terraform write this field, so a value means that OpenTofu did not run `init`."""


def recorded_backend(root: Path) -> Backend:
    return _init_record(root).backend or Backend()


def tofu_may_have_initialised(root: Path) -> bool:
    return not _init_record(root).terraform_version


def _init_record(root: Path) -> _InitRecord:
    path = data_folder(root) / "terraform.tfstate"
    if not path.is_file():
        return _InitRecord()
    try:
        return msgspec.json.decode(path.read_bytes(), type=_InitRecord)
    except (OSError, ValueError, RecursionError):
        raise TfmendError(
            str(path),
            "it does not hold the backend's settings in a form that tfmend can read",
            "Run `init -reconfigure` to write it again.",
        ) from None

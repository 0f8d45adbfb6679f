"""Finding the backend that a root was initialised with, and the source of its past versions."""

import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from tfmend.errors import TfmendError, to_install
from tfmend.history.backends.local import LocalBackup
from tfmend.history.backends.remote import Settings, no_history
from tfmend.history.backends.source import Source
from tfmend.read.config.scanner import outline
from tfmend.system.root.backend import recorded_backend
from tfmend.text import decode, printable

_MODULES = {"s3": "s3", "gcs": "gcs", "azurerm": "azure", "cloud": "hcp", "remote": "hcp", "http": "gitlab"}
_EXTRAS = ("s3", "gcs", "azure")


def backend_source(folder: Path, workspace: str) -> Source | None:
    """The root's source of versions, which fetches nothing until asked. None for a local backend with no state."""
    backend = recorded_backend(folder)
    if not backend.type and _declares_a_remote_backend(folder):
        raise TfmendError(str(folder), "its backend is not initialised", "Run `terraform init` or `tofu init` there.")
    if backend.type in ("", "local"):
        path = folder / backend.local_path(workspace)
        return LocalBackup(path) if path.is_file() else None
    if backend.type not in _MODULES:
        raise no_history(f"the {printable(backend.type)} backend")
    name = _MODULES[backend.type]
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # an SDK's notices on Python's age
            module = import_module(f"{__package__}.{name}")
    except ImportError:
        if name not in _EXTRAS:
            raise
        raise TfmendError(f"the {backend.type} backend", "its SDK is not installed", to_install(name)) from None
    versions = getattr(module, f"{name.capitalize()}Versions")
    source: Source = versions(Settings(backend.type, backend.config or {}, folder), workspace)
    return source


def may_have_history(folder: Path) -> bool:
    """Whether its backend is of a kind that keeps versions, by its record alone."""
    with suppress(TfmendError):
        return recorded_backend(folder).type in _MODULES
    return False


def _declares_a_remote_backend(folder: Path) -> bool:
    """Whether its files name a remote backend. A fresh checkout must not pass for a root with a local state."""
    for path in (*folder.glob("*.tf"), *folder.glob("*.tofu")):
        with suppress(OSError, ValueError):
            for block in outline(decode(path.read_bytes())):
                inner = outline(block.text[1:-1]) if block.labels == ("terraform",) else ()
                if any(each.labels[0] in ("backend", "cloud") and each.labels[1:] != ("local",) for each in inner):
                    return True
    return False

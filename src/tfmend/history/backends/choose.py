"""Choosing the source of past state versions, by the backend that the root module was initialised with."""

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
"""For each type of backend, the module of this package that reads it. Module `gcs` has the class GcsVersions."""
_EXTRAS = ("s3", "gcs", "azure")
"""The modules whose SDK is an optional extra of tfmend's package, under the same name."""


def backend_source(folder: Path, workspace: str) -> Source | None:
    """The source for the root module in `folder`. None for a local backend that has no state yet.

    Nothing is fetched until the source is asked for its versions.
    """
    backend = recorded_backend(folder)
    if not backend.type and _declares_a_remote_backend(folder):
        raise TfmendError(
            str(folder), "it has a backend that is not initialised", "Run `terraform init` or `tofu init` there."
        )
    if backend.type in ("", "local"):
        path = folder / backend.local_path(workspace)
        return LocalBackup(path) if path.is_file() else None
    if backend.type not in _MODULES:
        raise no_history(f"the {printable(backend.type)} backend")
    name = _MODULES[backend.type]
    try:
        # Some SDKs warn on import that this version of Python is getting old.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            module = import_module(f"{__package__}.{name}")
    except ImportError:
        if name not in _EXTRAS:
            raise
        raise TfmendError(
            f"the {backend.type} backend", "it needs an SDK that is not installed", to_install(name)
        ) from None
    source_class = getattr(module, f"{name.capitalize()}Versions")
    source: Source = source_class(Settings(backend.type, backend.config or {}, folder), workspace)
    return source


def may_have_history(folder: Path) -> bool:
    """Whether the backend that `init` recorded is of a type that can keep versions. This contacts nothing."""
    with suppress(TfmendError):
        return recorded_backend(folder).type in _MODULES
    return False


def _declares_a_remote_backend(folder: Path) -> bool:
    """Whether the root's files name a remote backend. Before `init`, such a root must not pass for a local one."""
    for path in (*folder.glob("*.tf"), *folder.glob("*.tofu")):
        with suppress(OSError, ValueError):
            for block in outline(decode(path.read_bytes())):
                inner = outline(block.text[1:-1]) if block.labels == ("terraform",) else ()
                if any(
                    nested.labels[0] in ("backend", "cloud") and nested.labels[1:] != ("local",) for nested in inner
                ):
                    return True
    return False

"""Reading a root module, and the modules that it calls, from a folder."""

import os
import posixpath
import re
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

import msgspec

from tfmend.errors import TfmendError
from tfmend.read.config.modules import SOURCE_FILE, Calls, Config, ManifestEntry, Module, calls_of, source_files
from tfmend.read.engines import TERRAFORM
from tfmend.read.formats import decoding

MAX_SOURCE_BYTES = 64 << 20


class _Manifest(msgspec.Struct):
    Modules: list[ManifestEntry]


def folder_config(root: Path, engine: str) -> Config:
    """Read the root module and every module that it calls, whether local or installed by `init`.

    `engine` decides whether .tofu files count: see `files_read_by`.
    """
    if not has_config(root):
        raise TfmendError(
            str(root), "it is not a folder with .tf files", "Pass the root module's folder with --config."
        )
    installed = _installed_modules(root)
    load = cache(partial(_read_module, root, engine))
    modules: dict[Calls, Module] = {}
    unread: dict[Calls, str] = {}
    # Each item is a chain of module calls, and the folders along that chain. The folders reveal a cycle.
    queue: list[tuple[Calls, tuple[str, ...]]] = [((), (".",))]
    while queue:
        calls, folders = queue.pop()
        modules[calls], sources = load(folders[-1])
        for name, source in sources.items():
            folder = _local_folder(root, folders[-1], source) or installed.get((*calls, name))
            if folder and folder not in folders and has_config(root / folder):
                queue.append(((*calls, name), (*folders, folder)))
            else:
                unread[*calls, name] = f"module {'.'.join((*calls, name))} is not installed (run init)"
    return Config(str(root), modules, unread)


def root_module_in(root: Path) -> Module:
    """Read only the root module, without the modules that it calls."""
    return _read_module(root, "", ".")[0]


def has_config(folder: Path) -> bool:
    return folder.is_dir() and any(SOURCE_FILE.fullmatch(path.name) for path in folder.iterdir())


def data_folder(root: Path) -> Path:
    """The root module's .terraform folder, or the folder that TF_DATA_DIR names."""
    return root / os.environ.get("TF_DATA_DIR", ".terraform")


def uses_encryption(root: Path) -> bool:
    """Whether OpenTofu may encrypt this root module's states and plans."""
    settings = root_module_in(root).texts(("terraform",)) if has_config(root) else []
    return bool(os.environ.get("TF_ENCRYPTION")) or any(re.search(r'\bencryption"?\s*[{:]', text) for text in settings)


def local_source(caller: str, source: object) -> str | None:
    """The folder of a called module, relative to the root module. None unless `source` is a relative path.

    For example, `source = "../db"` in modules/app gives modules/db.
    """
    path = relative_source(source)
    return posixpath.normpath(f"{caller}/{path}") if path else None


def relative_source(source: object) -> str | None:
    """A module call's source with forward slashes, if it is a relative path."""
    path = source.replace("\\", "/") if isinstance(source, str) and source.isprintable() else ""
    return path if path.startswith(("./", "../")) else None


def files_read_by(engine: str, names: Iterable[str]) -> list[str]:
    """The source files among `names` that the engine would load. Terraform ignores .tofu files.

    Any other `engine`, including an empty one, is treated as OpenTofu.
    """
    return source_files([name for name in names if engine != TERRAFORM or name.endswith((".tf", ".tf.json"))])


def _local_folder(root: Path, caller: str, source: object) -> str | None:
    if not (folder := local_source(caller, source)):
        return None
    # The engines resolve symbolic links first, so `../` in a linked module starts from the link's target.
    return Path(os.path.relpath(os.path.realpath(root / folder), os.path.realpath(root))).as_posix()


def _read_module(root: Path, engine: str, folder: str) -> tuple[Module, dict[str, object]]:
    """The module, and the source of each module that it calls."""
    files = {}
    for name in files_read_by(engine, (path.name for path in (root / folder).iterdir() if path.is_file())):
        path = root / folder / name
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise TfmendError(str(path), "it is larger than the limit of 64 MiB", "Split it into smaller files.")
        files[name] = path.read_bytes()
    module = Module(folder, files)
    return module, module.module_sources()


def _installed_modules(root: Path) -> dict[Calls, str]:
    """The folder of each module that `init` installed, from .terraform/modules/modules.json."""
    manifest = data_folder(root) / "modules" / "modules.json"
    if not manifest.is_file():
        return {}
    with decoding(str(manifest), "the list of installed modules"):
        return {
            calls_of(entry.Key): entry.Dir
            for entry in msgspec.json.decode(manifest.read_bytes(), type=_Manifest).Modules
        }

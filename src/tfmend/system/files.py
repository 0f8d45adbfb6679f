"""Reading input files within a size limit, writing files that hold secrets, and the files of a GitHub Actions job."""

import os
import sys
from pathlib import Path, PurePath

from tfmend.errors import TfmendError
from tfmend.text import decode

MAX_FILE_BYTES = 1 << 30


def label(name: str) -> str:
    """What a message calls an input file."""
    return "stdin" if name == "-" else name


def is_stream(name: str) -> bool:
    """Whether the name is stdin, a pipe or anything else but a regular file. A stream cannot be read twice."""
    return name == "-" or name.startswith("/dev/std") or not Path(name).is_file()


def read_bytes(name: str) -> bytes:
    """The content of a file, or of stdin for `-`."""
    too_large = TfmendError(label(name), "it is larger than the limit of 1 GiB", "Check that it is the right file.")
    try:
        size = None if is_stream(name) else Path(name).stat().st_size
        if size and size > MAX_FILE_BYTES:
            raise too_large
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1 if size is None else -1)
    except OSError as error:
        raise TfmendError(name, f"it could not be read ({error.strerror})", "Check the path.") from None
    if len(data) > MAX_FILE_BYTES:
        raise too_large
    if not data or data.isspace():
        raise TfmendError(label(name), "it is empty", "Check the step that wrote it, and save it again.")
    return data


def head_text(path: Path) -> str:
    """The first MiB of a settings file, as text. Empty if the file does not exist."""
    if not path.is_file():
        return ""
    with path.open("rb") as stream:
        return decode(stream.read(1 << 20))


def write_private(path: Path, data: bytes) -> None:
    """Write a file that only its owner can read. The file appears whole or not at all."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_for_the_engine(path: Path, data: bytes, is_encrypted_elsewhere: bool) -> None:
    """Write a private file for one engine command to read, such as a state to push.

    `is_encrypted_elsewhere` says that OpenTofu normally encrypts this data. On Linux the plain text then stays in
    memory, and `path` is only a link to it.
    """
    if is_encrypted_elsewhere and sys.platform == "linux":
        with open(descriptor := os.memfd_create(path.name), "wb", closefd=False) as stream:
            stream.write(data)
        path.unlink(missing_ok=True)
        path.symlink_to(f"/proc/{os.getpid()}/fd/{descriptor}")
    else:
        write_private(path, data)


def path_from(path: str | PurePath, start: str | PurePath = ".") -> str:
    """The path as seen from the folder `start`. It is relative, unless it is on another of Windows' drives."""
    path, start = Path(path).absolute(), Path(start).absolute()
    return os.path.relpath(path, start) if path.drive.lower() == start.drive.lower() else str(path)


def path_in_repository(folder: Path) -> str:
    """The folder's path from the top of its git checkout, or else from GITHUB_WORKSPACE. "." if it is in neither."""
    folder = folder.resolve()
    checkout = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
    root = checkout or Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    return folder.relative_to(root).as_posix() if folder.is_relative_to(root) else "."


def is_on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def append_to(variable: str, text: str) -> None:
    """Append to the file that an environment variable names, such as GITHUB_OUTPUT. Does nothing if it is unset."""
    if name := os.environ.get(variable):
        with Path(name).open("a", encoding="utf-8", newline="\n") as stream:
            stream.write(text)

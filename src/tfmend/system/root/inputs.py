"""What a saved plan does not hold, and whether that has changed since: the files that it reads, and what sets its
variables.

A file's time proves nothing, since any checkout or download sets it. Only the digests that tfmend saved with the
run, or git, can show that a file is as it was.
"""

import hashlib
import os
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec

from tfmend.errors import TfmendError
from tfmend.failures.masking.secrets import marked_variables
from tfmend.read.config.modules import Config
from tfmend.read.config.reach import ANY_FILE, files_read_in, source_files_of
from tfmend.read.plan.plan import Plan
from tfmend.system.engine import Engine
from tfmend.system.root.variables import SetToday

_THIS_PROCESS = secrets.token_hex(16)
_SLOW_ROUNDS = 600_000  # as many as OpenTofu spends on a passphrase, so that a digest is no quicker way to guess one


class SavedInputs(msgspec.Struct):
    """inputs.json of a saved run."""

    plan: str
    """The digest of its plan."""
    process: str
    """A random name of the tfmend that applied it, which also salts the digests."""
    files: dict[str, str]
    """For each pattern, a digest of the files that matched it when the apply began."""
    variables: dict[str, str] | None = None
    """For each variable, a digest of what files and the environment gave it when the apply ended."""


def inputs_before_an_apply(plan: Plan, config: Config | None, root: Path) -> SavedInputs:
    patterns = files_read_in(config) | (set() if plan.config else source_files_of(config)) if config else set()
    return SavedInputs(
        plan.digest, _THIS_PROCESS, {name: _digest_of_files(root, name) for name in patterns - {ANY_FILE}}
    )


def with_variables_set(inputs: SavedInputs, plan: Plan, config: Config | None, today: SetToday) -> SavedInputs:
    names = today.values.keys() & (plan.variables or {}).keys()
    digests = {name: _digest_of_values(inputs, plan, config, name, today.values[name]) for name in names}
    return msgspec.structs.replace(inputs, variables=digests)


class InputsSince:
    """Answers for the folder in which the engine runs. `saved` goes by the digests of the plans."""

    def __init__(self, root: Path, saved: Mapping[str, SavedInputs]) -> None:
        self._root, self._saved = root, saved
        self._git = Engine("git", root, {"GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"})

    def are_files_unchanged(self, plan: Plan, patterns: Collection[str]) -> bool | None:
        """None if nothing can show whether they are."""
        saved = self._saved.get(plan.digest)
        digests = {pattern: saved.files[pattern] for pattern in patterns if saved and pattern in saved.files}
        if any(digest != _digest_of_files(self._root, pattern) for pattern, digest in digests.items()):
            return False
        rest = [pattern for pattern in patterns if pattern not in digests]
        is_this_run = saved is not None and saved.process == _THIS_PROCESS
        return True if not rest or is_this_run or self._is_older_in_git(plan, rest) else None

    def unchanged_variables(self, plan: Plan, config: Config | None, today: SetToday) -> set[str]:
        """The variables that something sets today just as it did then, when the plan may have overridden it."""
        saved, names = self._saved.get(plan.digest), today.values.keys() & (plan.variables or {}).keys()
        if saved and (digests := saved.variables) is not None:
            known = names & digests.keys()
            return {n for n in known if digests[n] == _digest_of_values(saved, plan, config, n, today.values[n])}
        names -= today.outside_files
        files = [os.path.relpath(path, self._root) for path in today.files]
        return names if names and self._is_older_in_git(plan, files) else set()

    def _is_older_in_git(self, plan: Plan, patterns: Sequence[str]) -> bool:
        """Whether the files are committed, and this branch's last commit to any of them is older than the plan."""
        with suppress(TfmendError, ValueError):
            if plan.made_at and ANY_FILE not in patterns:
                files = [str(path) for pattern in patterns for path in _matching(self._root.absolute(), pattern)]
                is_edited = not files or self._git.capture("status", "--porcelain", "--ignored", "--", *files)
                committed = self._git.capture("log", "-1", "--first-parent", "--format=%ct", "--", *patterns)
                return not is_edited and int(committed) <= plan.made_at
        return False


def _matching(root: Path, pattern: str) -> Iterator[Path]:
    """The files that match. A star does not lead into hidden folders, such as .terraform."""
    start, star, _ = pattern.partition("*")
    if not star:
        yield from filter(Path.is_file, [root / Path(pattern).expanduser()])
        return
    top = start.rpartition("/")[0]
    for folder, below, names in os.walk(root / top):
        below[:] = sorted(name for name in below if not name.startswith("."))
        paths = (Path(folder, name) for name in sorted(names))
        yield from (path for path in paths if fnmatchcase(Path(top, path.relative_to(root / top)).as_posix(), pattern))


def _digest_of_files(root: Path, pattern: str) -> str:
    digest = hashlib.sha256()
    for path in _matching(root, pattern):
        with suppress(OSError), path.open("rb") as file:
            digest.update(os.fsencode(os.path.relpath(path, root)) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _digest_of_values(inputs: SavedInputs, plan: Plan, config: Config | None, name: str, values: list[Any]) -> str:
    may_be_a_key = plan.config is None and name in marked_variables(config)  # an encrypted plan shows no configuration
    text = repr(values).encode(errors="surrogateescape")
    return hashlib.pbkdf2_hmac("sha256", text, inputs.process.encode(), _SLOW_ROUNDS if may_be_a_key else 1).hex()

"""Whether the inputs that a saved plan does not hold have changed since the plan was made.

Those inputs are the files that the configuration reads, as with `file()` or `templatefile()`, and the .tfvars files and
environment variables that set its variables.

A file's modification time proves nothing, since any checkout or download sets it. Only the digests that tfmend saved
with the run, or git, can show that a file is unchanged.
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
from tfmend.system.files import path_from
from tfmend.system.root.variables import SetToday

_THIS_PROCESS = secrets.token_hex(16)
# As many PBKDF2 rounds as OpenTofu spends on a passphrase, so that a saved digest is no quicker way to guess one.
_SLOW_ROUNDS = 600_000


class SavedInputs(msgspec.Struct):
    """inputs.json of a saved run."""

    plan: str
    """The digest of the run's plan."""
    process: str
    """A random id of the tfmend process that applied the plan. It also salts the digests of the variables."""
    files: dict[str, str]
    """For each path or glob that the configuration reads, a digest of the matching files when the apply began."""
    variables: dict[str, str] | None = None
    """For each variable, a digest of what files and the environment gave it when the apply ended."""


def inputs_before_an_apply(plan: Plan, config: Config | None, root: Path) -> SavedInputs:
    """Digest the files that the configuration reads, and its source files too if the plan has no copy of them."""
    patterns = files_read_in(config) | (set() if plan.config else source_files_of(config)) if config else set()
    return SavedInputs(
        plan.digest, _THIS_PROCESS, {name: _digest_of_files(root, name) for name in patterns - {ANY_FILE}}
    )


def with_variables_set(inputs: SavedInputs, plan: Plan, config: Config | None, today: SetToday) -> SavedInputs:
    """`inputs` with a digest of what files and the environment give each of the plan's variables now."""
    names = today.values.keys() & (plan.variables or {}).keys()
    digests = {name: _digest_of_values(inputs, plan, config, name, today.values[name]) for name in names}
    return msgspec.structs.replace(inputs, variables=digests)


class InputsSince:
    """Tells whether files and variables have changed since a plan was applied.

    `root` is the folder in which the engine runs. `saved` has each saved run's inputs, by the digest of its plan.
    """

    def __init__(self, root: Path, saved: Mapping[str, SavedInputs]) -> None:
        self._root, self._saved = root, saved
        self._git = Engine("git", root, {"GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"})

    def are_files_unchanged(self, plan: Plan, patterns: Collection[str]) -> bool | None:
        """Whether the files that match are as they were for that plan. None if neither a digest nor git can show it."""
        saved = self._saved.get(plan.digest)
        digests = {pattern: saved.files[pattern] for pattern in patterns if saved and pattern in saved.files}
        if any(digest != _digest_of_files(self._root, pattern) for pattern, digest in digests.items()):
            return False
        without_digest = [pattern for pattern in patterns if pattern not in digests]
        is_this_run = saved is not None and saved.process == _THIS_PROCESS
        return True if not without_digest or is_this_run or self._is_older_in_git(plan, without_digest) else None

    def unchanged_variables(self, plan: Plan, config: Config | None, today: SetToday) -> set[str]:
        """The variables to which files and the environment give the same values today as they did for that plan.

        The plan's own value may still differ, if a -var flag overrode them.
        """
        saved, names = self._saved.get(plan.digest), today.values.keys() & (plan.variables or {}).keys()
        if saved and (digests := saved.variables) is not None:
            comparable = names & digests.keys()
            return {
                name
                for name in comparable
                if digests[name] == _digest_of_values(saved, plan, config, name, today.values[name])
            }
        names -= today.outside_files
        files = [path_from(path, self._root) for path in today.files]
        return names if names and self._is_older_in_git(plan, files) else set()

    def _is_older_in_git(self, plan: Plan, patterns: Sequence[str]) -> bool:
        """Whether the files have no uncommitted change, and this branch last changed them before the plan was made."""
        with suppress(TfmendError, ValueError):
            if plan.made_at and ANY_FILE not in patterns:
                files = [str(path) for pattern in patterns for path in _matching(self._root.absolute(), pattern)]
                is_edited = not files or self._git.capture("status", "--porcelain", "--ignored", "--", *files)
                committed = self._git.capture("log", "-1", "--first-parent", "--format=%ct", "--", *patterns)
                return not is_edited and int(committed) <= plan.made_at
        return False


def _matching(root: Path, pattern: str) -> Iterator[Path]:
    """The files that match a path or a glob. `*` does not descend into hidden folders, such as .terraform."""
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
            digest.update(os.fsencode(path_from(path, root)) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _digest_of_values(inputs: SavedInputs, plan: Plan, config: Config | None, name: str, values: list[Any]) -> str:
    # An encrypted plan has no `config`. A secret variable of such a plan may be the passphrase that encrypts it.
    may_be_a_key = plan.config is None and name in marked_variables(config)
    text = repr(values).encode(errors="surrogateescape")
    return hashlib.pbkdf2_hmac("sha256", text, inputs.process.encode(), _SLOW_ROUNDS if may_be_a_key else 1).hex()

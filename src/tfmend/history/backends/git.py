"""The configuration as git had it at a given time, which shows whether a replace_triggered_by existed then.

A commit's files are read only when one of its blocks is asked for.
"""

import posixpath
from bisect import bisect_right
from functools import cached_property
from operator import itemgetter
from pathlib import Path

from tfmend.errors import TfmendError
from tfmend.read.address import Address, module_calls
from tfmend.read.config.modules import Config, Module
from tfmend.read.config.resource_block import ResourceBlock
from tfmend.read.state_versions import Revision
from tfmend.system.engine import Engine
from tfmend.system.root.config import files_read_by, local_source

MAX_MODULES_HELD = 64
"""How many parsed modules are cached before the cache is emptied."""
MAX_BRANCH_COMMITS = 5
"""How many of the latest commits on other branches count as ones that someone may have applied."""
_Log = list[tuple[int, str]]
"""Commits, each as its time and its hash, oldest first."""


class Commits:
    """The git history of one root module and of the local modules that it calls."""

    def __init__(self, root: Path, today: Config, engine: str) -> None:
        self._git = Engine("git", root, {"GIT_LITERAL_PATHSPECS": "1", "GIT_NO_LAZY_FETCH": "1"})
        self._today, self._engine = today, engine
        self._modules: dict[tuple[str, str], Module] = {}
        self._blobs: dict[str, bytes] = {}

    def at(self, time: float | None) -> Revision | None:
        """The last commit on this branch at that time, and the other commits that may have been applied in its place.

        The result is None without git or a checkout, and then only the state's `dependencies` can show a trigger. It is
        an empty Revision if no commit is that old, or the time is unknown.
        """
        if self._logs is None:
            return None
        this_branch, other_branches = self._logs
        if not (count := _count_until(this_branch, time)):
            return Revision("")
        commit = this_branch[count - 1][1]
        following = _Tree(self, this_branch[count][1]) if count < len(this_branch) else self._today
        recent = other_branches[: _count_until(other_branches, time)][-MAX_BRANCH_COMMITS:]
        return Revision(commit, _Tree(self, commit), (following, *(_Tree(self, other) for _, other in recent)))

    @cached_property
    def _logs(self) -> tuple[_Log, _Log] | None:
        """The commits that touch the configuration: those of this branch, and those of all other branches."""
        try:
            top = Path(self._git.capture("rev-parse", "--show-toplevel").decode().rstrip("\n")).resolve()
            folders = {module.folder for module in self._today.modules.values()}
            inside = sorted(folder for folder in folders if (self._git.folder / folder).resolve().is_relative_to(top))
            this_branch = self._listed("--first-parent", "HEAD", "--", *inside)
            all_branches = self._listed(
                "--full-history", "--no-merges", "--branches", "--remotes", "HEAD", "--", *inside
            )
        except TfmendError:
            return None
        return this_branch, sorted(set(all_branches).difference(this_branch))

    def _listed(self, *words: str) -> _Log:
        lines = self._git.capture("rev-list", "--timestamp", *words).decode().splitlines()
        return sorted(((int(time), commit) for time, commit in map(str.split, reversed(lines))), key=itemgetter(0))

    def module(self, commit: str, folder: str) -> Module:
        """The module in `folder`, relative to the root module, as that commit has it."""
        if (commit, folder) not in self._modules:
            if len(self._modules) >= MAX_MODULES_HELD:
                self._modules, self._blobs = {}, {}
            try:
                files = self._files(commit, folder)
            # The folder is outside the checkout, or a partial clone has not fetched its files.
            except TfmendError:
                files = {}
            self._modules[commit, folder] = Module(folder, files)
        return self._modules[commit, folder]

    def _files(self, commit: str, folder: str) -> dict[str, bytes]:
        """The folder's configuration files at that commit, by name."""
        listed = self._git.capture("ls-tree", "-z", commit, "--", f"{folder}/").decode(errors="replace")
        entries = (entry.partition("\t") for entry in listed.split("\0"))
        # An entry reads "MODE TYPE HASH<tab>PATH". The mode of a regular file begins with 100.
        ids = {posixpath.basename(path): facts.split()[2] for facts, _, path in entries if facts.startswith("100")}
        names = files_read_by(self._engine, ids)
        for id_ in {ids[name] for name in names} - self._blobs.keys():
            self._blobs[id_] = self._git.capture("cat-file", "blob", id_)
        return {name: self._blobs[ids[name]] for name in names}


def _count_until(log: _Log, time: float | None) -> int:
    """How many of the commits had been made by that time."""
    return 0 if time is None else bisect_right(log, time, key=itemgetter(0))


class _Tree:
    """The configuration at one commit."""

    def __init__(self, commits: Commits, commit: str) -> None:
        self._commits, self._commit = commits, commit

    def block(self, address: Address) -> ResourceBlock | None:
        """The resource's block at this commit. None inside a module that is not in the repository."""
        module = self._commits.module(self._commit, ".")
        for call in module_calls(address.module):
            if not (folder := local_source(module.folder, module.module_sources().get(call))):
                return None
            module = self._commits.module(self._commit, folder)
        return module.resource(address.type, address.name)

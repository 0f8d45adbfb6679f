"""The configuration as git had it at a given time. A commit's files are read only when a block is asked for."""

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
MAX_BRANCH_COMMITS = 5
_Log = list[tuple[int, str]]  # times and commits, oldest first


class Commits:
    def __init__(self, root: Path, today: Config, engine: str) -> None:
        self._git = Engine("git", root, {"GIT_LITERAL_PATHSPECS": "1", "GIT_NO_LAZY_FETCH": "1"})
        self._today, self._engine = today, engine
        self._modules: dict[tuple[str, str], Module] = {}
        self._blobs: dict[str, bytes] = {}

    def at(self, time: float | None) -> Revision | None:
        """None without git or a checkout. Then the state's own dependencies serve."""
        if self._logs is None:
            return None
        own, branches = self._logs
        if not (count := _count_until(own, time)):
            return Revision("")
        commit = own[count - 1][1]
        following = _Tree(self, own[count][1]) if count < len(own) else self._today
        recent = branches[: _count_until(branches, time)][-MAX_BRANCH_COMMITS:]
        return Revision(commit, _Tree(self, commit), (following, *(_Tree(self, each) for _, each in recent)))

    @cached_property
    def _logs(self) -> tuple[_Log, _Log] | None:
        """The commits of this branch itself, and those of all others."""
        try:
            top = Path(self._git.capture("rev-parse", "--show-toplevel").decode().rstrip("\n")).resolve()
            folders = {each.folder for each in self._today.modules.values()}
            inside = sorted(each for each in folders if (self._git.folder / each).resolve().is_relative_to(top))
            own = self._listed("--first-parent", "HEAD", "--", *inside)
            every = self._listed("--full-history", "--no-merges", "--branches", "--remotes", "HEAD", "--", *inside)
        except TfmendError:
            return None
        return own, sorted(set(every).difference(own))

    def _listed(self, *words: str) -> _Log:
        lines = self._git.capture("rev-list", "--timestamp", *words).decode().splitlines()
        return sorted(((int(time), commit) for time, commit in map(str.split, reversed(lines))), key=itemgetter(0))

    def module(self, commit: str, folder: str) -> Module:
        if (commit, folder) not in self._modules:
            if len(self._modules) >= MAX_MODULES_HELD:
                self._modules, self._blobs = {}, {}
            try:
                files = self._files(commit, folder)
            except TfmendError:  # outside the checkout, or not fetched
                files = {}
            self._modules[commit, folder] = Module(folder, files)
        return self._modules[commit, folder]

    def _files(self, commit: str, folder: str) -> dict[str, bytes]:
        listed = self._git.capture("ls-tree", "-z", commit, "--", f"{folder}/").decode(errors="replace")
        entries = (entry.partition("\t") for entry in listed.split("\0"))
        ids = {posixpath.basename(path): facts.split()[2] for facts, _, path in entries if facts.startswith("100")}
        names = files_read_by(self._engine, ids)
        for id_ in {ids[name] for name in names} - self._blobs.keys():
            self._blobs[id_] = self._git.capture("cat-file", "blob", id_)
        return {name: self._blobs[ids[name]] for name in names}


def _count_until(log: _Log, time: float | None) -> int:
    return 0 if time is None else bisect_right(log, time, key=itemgetter(0))


class _Tree:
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

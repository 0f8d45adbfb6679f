"""Reading a plan file: a binary plan, or the output of `show -json`.

tfmend cannot read two kinds by itself, and runs the engine's `show -json` on them: an encrypted plan, and the bookmark
that HCP Terraform writes in place of a remote plan.
"""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tfmend.errors import TfmendError
from tfmend.read.formats import FileKind, json_bytes, kind_of, wrong_kind
from tfmend.read.plan.binary import read_binary_plan
from tfmend.read.plan.plan import Plan
from tfmend.read.plan.show_json import read_shown_plan
from tfmend.system.engine import Engine
from tfmend.system.files import is_stream, label, read_bytes

_decrypted: dict[bytes, bytes] = {}
"""The `show -json` of each encrypted plan. Decrypting takes seconds, and the result must stay off the disk."""


class SavedPlan(NamedTuple):
    path: Path
    plan: Plan
    data: bytes
    """The bytes to save with the run: the file as it is, even if encrypted. For a remote plan, its `show -json`."""


def saved_plan(name: str | Path, engine: Engine | None, may_be_errored: bool = False) -> SavedPlan:
    """Read the plan in a file, or on stdin for `-`. With no `engine`, an encrypted or remote plan is an error."""
    path, data = Path(name), read_bytes(str(name))
    is_file = not is_stream(str(name))
    if engine and is_file and kind_of(data) is FileKind.ENCRYPTED_PLAN:
        _decrypted[data] = _decrypted.get(data) or engine.capture("show", "-json", str(path.absolute()))
    elif engine and is_file and kind_of(data) is FileKind.BOOKMARK:
        with suppress(TfmendError):  # `read_plan` then tells the user how to fetch the plan by hand
            data = engine.capture("show", "-json", str(path.absolute()))
    plan = read_plan(label(str(name)), _decrypted.get(data, data) if _decrypted else data, may_be_errored)
    return SavedPlan(path, replace(plan, saved_at=path.stat().st_mtime) if is_file else plan, data)


def read_plan(name: str, data: bytes, may_be_errored: bool = False) -> Plan:
    """Parse a binary plan or the output of `show -json`. A plan that ended in an error is refused by default."""
    match kind_of(data):
        case FileKind.BINARY_PLAN:
            plan, errored = read_binary_plan(name, data)
        case FileKind.JSON_PLAN:
            plan, errored = read_shown_plan(name, json_bytes(data))
        case _:
            raise wrong_kind(name, data, "a plan")
    if errored and not may_be_errored:
        problem = "it is incomplete, since planning ended in an error, and no engine will apply it"
        raise TfmendError(name, problem, "Fix the error and plan again, or pass the plan that was applied.")
    return replace(plan, digest=hashlib.sha256(data).hexdigest()[:24])

"""A plan that is about to be checked or applied. The engine opens an encrypted one, and fetches a remote one."""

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


class SavedPlan(NamedTuple):
    path: Path
    plan: Plan
    data: bytes
    """What to keep as evidence: the file itself, also if it is encrypted. For a remote plan, its `show -json`."""


_decrypted: dict[bytes, bytes] = {}
"""The `show -json` of each encrypted plan, which takes the engine seconds, and must stay off the disk."""


def saved_plan(name: str | Path, engine: Engine | None) -> SavedPlan:
    path, data = Path(name), read_bytes(str(name))
    is_file = not is_stream(str(name))
    if engine and is_file and kind_of(data) is FileKind.ENCRYPTED_PLAN:
        _decrypted[data] = _decrypted.get(data) or engine.capture("show", "-json", str(path.absolute()))
    elif engine and is_file and kind_of(data) is FileKind.BOOKMARK:
        with suppress(TfmendError):  # the reader then says how to get it by hand
            data = engine.capture("show", "-json", str(path.absolute()))
    plan = read_plan(label(str(name)), _decrypted.get(data, data) if _decrypted else data)
    return SavedPlan(path, replace(plan, saved_at=path.stat().st_mtime) if is_file else plan, data)


# MERGED: Reading a plan file of either form.


def read_plan(name: str, data: bytes) -> Plan:
    match kind_of(data):
        case FileKind.BINARY_PLAN:
            plan, errored = read_binary_plan(name, data)
        case FileKind.JSON_PLAN:
            plan, errored = read_shown_plan(name, json_bytes(data))
        case _:
            raise wrong_kind(name, data, "a plan")
    if errored:
        problem = "planning ended in an error, so this plan is incomplete and no engine will apply it"
        raise TfmendError(name, problem, "Fix the error and plan again, or pass the plan that was applied.")
    return replace(plan, digest=hashlib.sha256(data).hexdigest()[:24])

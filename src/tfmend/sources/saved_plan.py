"""A plan that is about to be checked or applied. The engine opens an encrypted one, and fetches a remote one."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tfmend.engine.commands import Engine
from tfmend.errors import TfmendError
from tfmend.evidence.formats import FileKind, kind_of
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.plan.reader import read_plan
from tfmend.sources.files import is_stream, label, read_bytes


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

"""Reading a plan file of either form."""

import hashlib
from dataclasses import replace

from tfmend.errors import TfmendError
from tfmend.evidence.formats import FileKind, json_bytes, kind_of, wrong_kind
from tfmend.evidence.plan.binary import read_binary_plan
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.plan.shown import read_shown_plan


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

"""Telling from a file's content whether it is a plan or a state, and the errors for a file that cannot be used."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

import msgspec

from tfmend.errors import TfmendError
from tfmend.lazy import pattern
from tfmend.text import decode

HEAD_BYTES = 1 << 16
RECOVERY_PLAN = "recovery.tfplan"
ERRORED_STATE = "errored.tfstate"


class FileKind(Enum):
    """What a file holds. A log is OTHER. The values appear in error messages."""

    BINARY_PLAN = "a saved plan"
    JSON_PLAN = "a plan's `show -json`"
    STATE = "a state"
    JSON_STATE = "a state's `show -json`"
    BOOKMARK = "an HCP Terraform plan bookmark"
    ENCRYPTED_PLAN = "an encrypted OpenTofu plan"
    ENCRYPTED_STATE = "an encrypted OpenTofu state"
    OTHER = "something else"


_JSON_SIGNATURES = (
    (FileKind.BOOKMARK, r'"remote_plan_format"\s*:'),
    (
        FileKind.ENCRYPTED_STATE,
        r'\A\{(?=[^{]*"lineage")(?![^{]*"(?:outputs|resources)").*?"(?:encrypted_data|encryption_version)"\s*:',
    ),
    (FileKind.ENCRYPTED_PLAN, r'\A\{\s*"(?:meta|encrypted_data|encryption_version)"\s*:'),
    (FileKind.JSON_PLAN, r'\A\{[^{]*"(?:variables|planned_values|resource_changes|configuration|prior_state)"\s*:'),
    (FileKind.JSON_STATE, r'\A\{(?=[^{]*"format_version")(?:[^{]*"values"\s*:|[^{\[]*\}\s*\Z)'),
    (FileKind.STATE, r'\A\{(?=[^{]*"(?:lineage|serial)")[^{]*"version"\s*:'),
)
# The setup-terraform and setup-opentofu wrappers print these around whatever the engine prints.
_WRAPPER_HEAD = pattern(rb"\A\[command\][^\n]*\n")
_WRAPPER_TAIL = pattern(rb"::debug::(?:Terraform|OpenTofu) exited with code")


def kind_of(data: bytes) -> FileKind:
    """What the file holds. Its first bytes usually decide, so that a truncated file is still recognised."""
    if data.startswith(b"PK\x03\x04"):
        return FileKind.BINARY_PLAN
    head = decode(json_bytes(data[:HEAD_BYTES])).lstrip()
    if head.startswith("{") and '"@level"' not in head[:200]:
        for kind, signature in _JSON_SIGNATURES:
            if re.search(signature, head, re.DOTALL):
                return kind
        return _kind_by_keys(data)
    return FileKind.OTHER


def _kind_by_keys(data: bytes) -> FileKind:
    """The kind of a whole JSON document whose keys are not in the engine's order, as after `jq -S`."""
    try:
        keys = msgspec.json.decode(json_bytes(data), type=dict[str, msgspec.Raw]).keys()
    except (ValueError, RecursionError):
        return FileKind.OTHER
    if keys & {"resource_changes", "planned_values"}:
        return FileKind.JSON_PLAN
    if keys >= {"format_version", "values"}:
        return FileKind.JSON_STATE
    return FileKind.STATE if keys >= {"version", "lineage"} else FileKind.OTHER


def json_bytes(data: bytes) -> bytes:
    """The JSON document as UTF-8, without the lines that a setup-terraform or setup-opentofu wrapper adds."""
    if json.detect_encoding(data) != "utf-8":
        data = decode(data).encode()
    if head := _WRAPPER_HEAD.match(data):
        tail = _WRAPPER_TAIL.search(data)
        return data[head.end() : tail.start() if tail else None]
    return data


def wrong_kind(name: str, data: bytes, wanted: str) -> TfmendError:
    """The error for a file that is not what was `wanted`, such as "a state". It says what to do with the file."""
    kind = kind_of(data)
    match kind:
        case FileKind.BOOKMARK:
            step = "Run this where `show -json` can fetch it, or pass the run's plan and apply logs with --log."
        case FileKind.ENCRYPTED_PLAN:
            step = "Save `tofu show -json PLANFILE` and pass that with --plan."
        case FileKind.ENCRYPTED_STATE:
            step = "Run `tofu state pull | tfmend analyze --state - ...`."
        case FileKind.BINARY_PLAN | FileKind.JSON_PLAN:
            step = "Pass it with --plan."
        case FileKind.STATE | FileKind.JSON_STATE:
            step = "Pass it with --state."
        case FileKind.OTHER:
            if re.search(r'\{\s*"(?:format_)?version"\s*:', decode(data[:HEAD_BYTES]).lstrip()[1:]):
                step = "Remove the lines before the JSON, or save it again without the wrapper that added them."
                return TfmendError(name, "it has other text before its JSON", step)
            step = "Check that it is the right file and that it is whole. Engine output goes to --log."
            return TfmendError(name, f"it is not {wanted}", step)
    return TfmendError(name, f"it is {kind.value}, which cannot be read as {wanted}", step)


@contextmanager
def decoding(name: str, what: str) -> Iterator[None]:
    """Turn a decoder's exception into a TfmendError. The exception's own text is dropped: it can quote a secret."""
    try:
        yield
    except RecursionError:
        raise TfmendError(name, f"{what} is nested too deeply", "Check that it is the right file.") from None
    except (ValueError, ArithmeticError) as error:
        problem = "has other text after its JSON" if "trailing characters" in str(error) else "is cut short or damaged"
        raise TfmendError(name, f"{what} {problem}", "Fetch or save the file again, with nothing around it.") from None


def too_new(name: str, what: str, version: object) -> TfmendError:
    """The error for a plan or a state in a format version that tfmend cannot read."""
    problem = f"it has version {version} of the {what} format, which this tfmend does not know"
    return TfmendError(name, problem, "Upgrade tfmend. It reads Terraform 1.2 and later, and OpenTofu.")

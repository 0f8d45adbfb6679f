"""Reading a log file into runs, unit by unit."""

from tfmend.errors import TfmendError
from tfmend.evidence.formats import Kind, kind_of, wrong_kind
from tfmend.evidence.log.lines import LOST_PROGRESS, read_lines
from tfmend.evidence.log.model import Run
from tfmend.evidence.log.unwrap import TERRAGRUNT_SIGN, unwrap
from tfmend.text import decode

MAX_LOG_BYTES = 256 << 20


def read_log(name: str, data: bytes) -> dict[str, list[Run]]:
    """Runs by Terragrunt unit or Atlantis project. Most logs have one entry."""
    if kind_of(data) is not Kind.OTHER:
        raise wrong_kind(name, data, "a log")
    if len(data) > MAX_LOG_BYTES:
        raise TfmendError(name, "it is larger than the limit of 256 MiB for a log", "Remove the debug lines from it.")
    lines = unwrap(decode(data))
    by_unit: dict[str, list[str]] = {}
    for unit, line in lines:
        if unit:
            by_unit.setdefault(unit, []).append(line)
    found: dict[str, list[Run]] = {}
    bare = read_lines(name, [line for unit, line in lines if not unit]) if len(by_unit) > 1 else []
    # When the engine's own lines have no prefix, bracketed words are only something's output.
    if len(by_unit) > 1 and not any(run.operations for run in bare):
        sign = [TERRAGRUNT_SIGN] if ("", TERRAGRUNT_SIGN) in lines else []
        found = {unit: runs for unit, own in by_unit.items() if (runs := read_lines(name, sign + own))}
    if len(found) < 2:
        runs = read_lines(name, [line for _, line in lines])
        found = {next(iter(found or by_unit), ""): runs} if runs else {}
    if not found and any(LOST_PROGRESS.search(line) for _, line in lines):
        problem = "the engine's lines in it have a prefix or a wrapping that tfmend does not know"
        raise TfmendError(name, problem, "Remove that, so that each progress line starts with its address.")
    if not found:
        step = "Pass the output of plan or apply with stderr included: `terraform apply 2>&1 | tee apply.log`."
        raise TfmendError(name, "it holds no plan, progress line or error from Terraform or OpenTofu", step)
    return found

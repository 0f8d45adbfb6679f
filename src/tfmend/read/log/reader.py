"""Reading a log file into runs, unit by unit."""

from dataclasses import replace
from itertools import chain

from tfmend.errors import TfmendError
from tfmend.read.formats import FileKind, kind_of, wrong_kind
from tfmend.read.log.builder import signs_in
from tfmend.read.log.run import Run
from tfmend.read.log.text_lines import LOST_PROGRESS, read_lines
from tfmend.read.log.unwrap import TERRAGRUNT_SIGN, unwrap
from tfmend.text import decode

MAX_LOG_BYTES = 256 << 20


def read_log(name: str, data: bytes) -> dict[str, list[Run]]:
    """Runs by Terragrunt unit or Atlantis project. Most logs have one entry."""
    if kind_of(data) is not FileKind.OTHER:
        raise wrong_kind(name, data, "a log")
    if len(data) > MAX_LOG_BYTES:
        raise TfmendError(name, "it is larger than the limit of 256 MiB for a log", "Remove the debug lines from it.")
    lines = unwrap(decode(data))
    found = _runs_by_unit(name, lines)
    if all(map(_is_only_words, chain.from_iterable(found.values()))) and any(
        LOST_PROGRESS.search(line) for _, line in lines
    ):
        problem = "the engine's lines in it have a prefix or a wrapping that tfmend does not know"
        raise TfmendError(name, problem, "Remove that, so that each progress line starts with its address.")
    if not found:
        step = "Pass the output of plan or apply with stderr included: `terraform apply 2>&1 | tee apply.log`."
        raise TfmendError(name, "it holds no plan, progress line or error from Terraform or OpenTofu", step)
    return found


def _runs_by_unit(name: str, lines: list[tuple[str, str]]) -> dict[str, list[Run]]:
    by_unit: dict[str, list[str]] = {}
    for unit, line in lines:
        if unit:
            by_unit.setdefault(unit, []).append(line)
    found = _read_apart(name, by_unit, [line for unit, line in lines if not unit]) if len(by_unit) > 1 else {}
    if len(found) > 1:
        return found
    runs = read_lines(name, [line for _, line in lines])
    return {next(iter(found or by_unit), ""): runs} if runs else {}


def _is_only_words(run: Run) -> bool:
    return run.has_only_partial_errors and not any(each.is_sure for each in run.partial_errors)


def _is_a_unit(runs: list[Run]) -> bool:
    return not all(run.has_only_partial_errors for run in runs)


def _read_apart(name: str, by_unit: dict[str, list[str]], bare: list[str]) -> dict[str, list[Run]]:
    # When the engine's own lines have no prefix, bracketed words are only something's output.
    if any(run.operations for run in read_lines(name, bare)):
        return {}
    sign = [TERRAGRUNT_SIGN] if TERRAGRUNT_SIGN in bare else []
    found = {unit: runs for unit, own in by_unit.items() if _is_a_unit(runs := read_lines(name, sign + own))}
    # What belongs to no unit that could be read may be any unit's.
    if signs_in([*bare, *(line for unit in by_unit if unit not in found for line in by_unit[unit])]).trigger:
        return {unit: [replace(run, unread_triggers=True) for run in runs] for unit, runs in found.items()}
    return found

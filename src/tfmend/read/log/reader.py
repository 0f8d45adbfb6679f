"""Reading a log file into runs. The log of several Terragrunt units or Atlantis projects is first split by unit."""

from dataclasses import replace
from itertools import chain

from tfmend.errors import TfmendError
from tfmend.read.formats import FileKind, kind_of, wrong_kind
from tfmend.read.log.builder import signs_in
from tfmend.read.log.run import Run
from tfmend.read.log.text_lines import PROGRESS_PHRASE, read_lines
from tfmend.read.log.unwrap import TERRAGRUNT_SIGN, unwrap
from tfmend.text import decode

MAX_LOG_BYTES = 256 << 20


def read_log(name: str, data: bytes) -> dict[str, list[Run]]:
    """The runs in a log, by Terragrunt unit or Atlantis project. Most logs give one entry, whose key is empty."""
    if kind_of(data) is not FileKind.OTHER:
        raise wrong_kind(name, data, "a log")
    if len(data) > MAX_LOG_BYTES:
        raise TfmendError(name, "it is larger than the limit of 256 MiB for a log", "Remove the debug lines from it.")
    lines = unwrap(decode(data))
    runs_by_unit = _runs_by_unit(name, lines)
    if all(map(_is_only_words, chain.from_iterable(runs_by_unit.values()))) and any(
        PROGRESS_PHRASE.search(line) for _, line in lines
    ):
        problem = "it has the engine's lines with a prefix or a wrapping that tfmend does not know"
        raise TfmendError(name, problem, "Remove that, so that each progress line starts with its address.")
    if not runs_by_unit:
        step = "Pass the output of plan or apply with stderr included: `terraform apply 2>&1 | tee apply.log`."
        raise TfmendError(name, "it holds no plan, progress line or error from Terraform or OpenTofu", step)
    return runs_by_unit


def _runs_by_unit(name: str, lines: list[tuple[str, str]]) -> dict[str, list[Run]]:
    """Read each unit's lines apart if at least two units have runs. Otherwise read all the lines as one log."""
    lines_by_unit: dict[str, list[str]] = {}
    for unit, line in lines:
        if unit:
            lines_by_unit.setdefault(unit, []).append(line)
    runs_by_unit = (
        _read_apart(name, lines_by_unit, [line for unit, line in lines if not unit]) if len(lines_by_unit) > 1 else {}
    )
    if len(runs_by_unit) > 1:
        return runs_by_unit
    runs = read_lines(name, [line for _, line in lines])
    return {next(iter(runs_by_unit or lines_by_unit), ""): runs} if runs else {}


def _is_only_words(run: Run) -> bool:
    """Whether the run is nothing but text that merely sounds like an error."""
    return run.has_only_partial_errors and not any(error.is_sure for error in run.partial_errors)


def _is_a_unit(runs: list[Run]) -> bool:
    """Whether these runs show real output of an engine, so that their prefix names a unit."""
    return not all(run.has_only_partial_errors for run in runs)


def _read_apart(name: str, lines_by_unit: dict[str, list[str]], unprefixed: list[str]) -> dict[str, list[Run]]:
    """The runs of each unit. `unprefixed` holds the lines that name no unit."""
    # If the engine's progress lines have no prefix, then a `[word]` on other lines is not a unit's name.
    if any(run.operations for run in read_lines(name, unprefixed)):
        return {}
    sign = [TERRAGRUNT_SIGN] if TERRAGRUNT_SIGN in unprefixed else []
    runs_by_unit = {
        unit: runs for unit, lines in lines_by_unit.items() if _is_a_unit(runs := read_lines(name, sign + lines))
    }
    # A triggered replacement in lines that belong to no known unit could be any unit's.
    if signs_in(
        [*unprefixed, *(line for unit in lines_by_unit if unit not in runs_by_unit for line in lines_by_unit[unit])]
    ).trigger:
        return {unit: [replace(run, unread_triggers=True) for run in runs] for unit, runs in runs_by_unit.items()}
    return runs_by_unit

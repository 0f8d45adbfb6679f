"""The recovery, for someone else to run."""

from pathlib import Path
from typing import NamedTuple

from tfmend.errors import TfmendError
from tfmend.recovery.choices import Choices, names_given
from tfmend.report import messages
from tfmend.report.atlantis import atlantis_comment
from tfmend.report.document import json_commands
from tfmend.report.formats import CommandsFormat
from tfmend.report.model import Report
from tfmend.report.script import script
from tfmend.report.steps import too_many
from tfmend.sources.repository import path_in_repository
from tfmend.workflows.given_values import with_values_in_files
from tfmend.workflows.incident import Incident
from tfmend.workflows.workspace import Say


class Commands(NamedTuple):
    report: Report
    text: str | None
    """None when it could not check, since an empty script would read as "all clear"."""


def commands_for(incident: Incident, choices: Choices, form: CommandsFormat, say: Say) -> Commands:
    report = incident.report(choices)
    if form in (CommandsFormat.SCRIPT, CommandsFormat.JSON) and report.recovery.has_work:
        moved, choices = with_values_in_files(incident, choices, say)
        report = report if moved is incident else moved.report(choices)
    elif form is CommandsFormat.ATLANTIS:
        say(messages.not_in_the_comment(names_given(choices.plan_arguments)))
    recovery = report.recovery
    if recovery.overflows and form in (CommandsFormat.SCRIPT, CommandsFormat.ATLANTIS):
        raise TfmendError(*too_many(recovery))
    piped = incident.selection.piped
    if piped and form is CommandsFormat.SCRIPT and any(each.activity for each in recovery.operations):
        raise TfmendError(piped, "it is a pipe, and the script's check must read it again", "Save it to a file first.")
    is_empty = not (recovery.replace or recovery.invocations or recovery.rewinds)
    return Commands(report, None if report.unchecked and is_empty else _render(report, form))


def _render(report: Report, form: CommandsFormat) -> str:
    recovery = report.recovery
    match form:
        case CommandsFormat.SCRIPT:
            return script(recovery, str(Path(recovery.place.folder).absolute()))
        case CommandsFormat.ADDRESSES:
            return "\n".join(map(str, recovery.replace))
        case CommandsFormat.JSON:
            return json_commands(recovery)
        case CommandsFormat.ATLANTIS:
            return atlantis_comment(recovery, path_in_repository(Path(recovery.place.folder)))

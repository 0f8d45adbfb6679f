"""`tfmend commands`: the recovery as a script, a list of addresses, JSON or an Atlantis comment, to be run later."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tfmend.errors import TfmendError
from tfmend.incident.command_line import evidence_flags, root_module
from tfmend.incident.load import Incident
from tfmend.read.address import NAME
from tfmend.recover.planning.choices import VAR, VAR_FILE, Choices, joined, names_given
from tfmend.recover.planning.variables import as_assignment
from tfmend.recover.workspace import Say
from tfmend.report import messages
from tfmend.report.formats import CommandsFormat
from tfmend.report.json_report import json_commands
from tfmend.report.report import Report
from tfmend.report.script import atlantis_comment, script
from tfmend.report.steps import too_many
from tfmend.system.files import path_in_repository, write_private
from tfmend.system.store_writer import writing


class Commands(NamedTuple):
    report: Report
    text: str | None
    """None if tfmend found no work but could not check everything. An empty script would read as "nothing lost"."""


def commands_for(incident: Incident, choices: Choices, form: CommandsFormat, say: Say) -> Commands:
    report = incident.report(choices)
    if form in (CommandsFormat.SCRIPT, CommandsFormat.JSON) and report.recovery.has_work:
        moved, choices = _with_values_in_files(incident, choices, say)
        report = report if moved is incident else moved.report(choices)
    elif form is CommandsFormat.ATLANTIS:
        say(messages.not_in_the_comment(names_given(choices.plan_arguments)))
    recovery = report.recovery
    if recovery.has_too_many_flags and form in (CommandsFormat.SCRIPT, CommandsFormat.ATLANTIS):
        raise TfmendError(*too_many(recovery))
    piped = incident.selection.piped
    if piped and form is CommandsFormat.SCRIPT and any(operation.activity for operation in recovery.operations):
        raise TfmendError(piped, "it is a pipe, and the script's check must read it again", "Save it to a file first.")
    is_empty = not (recovery.replace or recovery.invocations or recovery.rewinds)
    return Commands(report, None if report.unchecked and is_empty else _render(report, form))


def _with_values_in_files(incident: Incident, choices: Choices, say: Say) -> tuple[Incident, Choices]:
    """Move each -var into a private .tfvars file, so that a script can name the file and need not hold the value.

    Returns the incident and the choices with a -var-file in place of each -var.
    """
    selection, folder = incident.selection, incident.store.given_values
    names = list(dict.fromkeys(names_given((*(selection.variables or ()), *choices.plan_arguments))))
    if not names:
        return incident, choices
    config = None if incident.place.is_terragrunt else incident.evidence.config_now
    if not all(re.fullmatch(NAME, name) for name in names):
        raise TfmendError("a -var", "it does not start with a variable's name", "Write it as -var NAME=VALUE.")

    def in_files(words: Iterable[str]) -> Iterator[str]:
        for word in joined(words):
            if word.startswith(VAR):
                name, _, text = word.removeprefix(VAR).partition("=")
                assignment = as_assignment(name, text, config or incident.evidence.config)
                write_private(path := folder / f"{name}.tfvars", assignment.encode(errors="surrogateescape"))
                word = VAR_FILE + incident.place.file(incident.place.relative(str(path)))
            yield word

    with writing(incident.store):
        folder.mkdir(mode=0o700, exist_ok=True)
        selection = replace(selection, variables=tuple(in_files(selection.variables or ())))
        choices = replace(choices, plan_arguments=tuple(in_files(choices.plan_arguments)))
    say(messages.values_are_in_files(names, folder))
    place = replace(incident.place, evidence_flags=evidence_flags(selection, root_module(selection)), unprinted=())
    return replace(incident, place=place), choices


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

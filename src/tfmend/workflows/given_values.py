"""Moving each -var into a private file, so that a script can name it without holding its value."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tfmend.address import NAME
from tfmend.errors import TfmendError
from tfmend.recovery.choices import VAR, VAR_FILE, Choices, joined, names_given
from tfmend.recovery.variables import as_assignment
from tfmend.report import messages
from tfmend.sources.files import write_private
from tfmend.sources.store_writer import writing
from tfmend.workflows.incident import Incident
from tfmend.workflows.place import evidence_flags, root_module
from tfmend.workflows.workspace import Say


def with_values_in_files(incident: Incident, choices: Choices, say: Say) -> tuple[Incident, Choices]:
    selection, folder = incident.selection, incident.store.given_values
    names = list(dict.fromkeys(names_given((*(selection.variables or ()), *choices.plan_arguments))))
    if not names:
        return incident, choices
    config = None if incident.place.is_terragrunt else incident.evidence.config_now
    if not all(re.fullmatch(NAME, name) for name in names):
        raise TfmendError("-var", "one does not start with a variable's name", "Write it as -var NAME=VALUE.")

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
    say(messages.kept_apart(names, folder))
    place = replace(incident.place, evidence_flags=evidence_flags(selection, root_module(selection)), unprinted=())
    return replace(incident, place=place), choices

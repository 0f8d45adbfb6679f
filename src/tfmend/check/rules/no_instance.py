"""A trigger that can be switched off while its dependent stays on."""

from collections.abc import Iterator

from tfmend.check.finding import Finding, Fix, Rule, Severity
from tfmend.check.repetition import Repetition, repetition_of
from tfmend.check.subject import Subject

SUMMARY = "The trigger can have no instance while the dependent has one, and then every plan fails."


def find(subject: Subject) -> Iterator[Finding]:
    for dependent in subject.dependents:
        own = dependent.repetition
        for item, reference in dependent.triggers():
            theirs = repetition_of(dependent.module, reference.labels)
            if theirs.can_be_empty() and _can_outlive(own, theirs):
                message = (
                    f"When the {theirs.kind} of {reference.resource} gives it no instance and this block has one, "
                    'every plan fails with "no change found".'
                )
                fix = Fix(f"Give this block the condition of {reference.resource} too.")
                yield dependent.finding(Rule.NO_INSTANCE, Severity.WARNING, item, message, fix)


def _can_outlive(own: Repetition, theirs: Repetition) -> bool:
    if set(own.sizes()) == {0}:
        return False
    if set(theirs.sizes()) == {0}:
        return True
    mine = own.inputs().names
    return not all(each.is_met_by(mine) for each in theirs.conditions())

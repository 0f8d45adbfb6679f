"""The rule `no-instance`: a trigger can be switched off, as by `count = var.on ? 1 : 0`, while its dependent stays on.

Every plan then fails with "no change found".
"""

from collections.abc import Iterator

from tfmend.check.finding import Finding, Fix, Rule, Severity
from tfmend.check.repetition import Repetition, repetition_of
from tfmend.check.subject import Subject

SUMMARY = "The trigger can have no instance while the dependent has one, and then every plan fails."


def find(subject: Subject) -> Iterator[Finding]:
    for dependent in subject.dependents:
        of_dependent = dependent.repetition
        for item, reference in dependent.triggers():
            of_trigger = repetition_of(dependent.module, reference.labels)
            if of_trigger.can_be_empty() and _can_outlive(of_dependent, of_trigger):
                message = (
                    f"When the {of_trigger.kind} of {reference.resource} gives it no instance and this block has one, "
                    'every plan fails with "no change found".'
                )
                fix = Fix(f"Give this block the condition of {reference.resource} too.")
                yield dependent.finding(Rule.NO_INSTANCE, Severity.WARNING, item, message, fix)


def _can_outlive(of_dependent: Repetition, of_trigger: Repetition) -> bool:
    """Whether the dependent can have an instance while the trigger has none, as it lacks one of its conditions."""
    if set(of_dependent.sizes()) == {0}:
        return False
    if set(of_trigger.sizes()) == {0}:
        return True
    dependents_inputs = of_dependent.inputs().names
    return not all(condition.is_met_by(dependents_inputs) for condition in of_trigger.conditions())

"""A trigger that can be switched off while its dependent stays on."""

from collections.abc import Iterator

from tfmend.checks.dependents import labels_of
from tfmend.checks.model import Finding, Fix, Rule, Severity
from tfmend.checks.repetition import Repetition, repetition_of
from tfmend.checks.spelling import resource_of, spelt
from tfmend.checks.subject import Subject
from tfmend.evidence.config.model import Reference

SUMMARY = "The trigger can have no instance while the dependent has one, and then every plan fails."


def find(subject: Subject) -> Iterator[Finding]:
    for dependent in subject.dependents:
        own = repetition_of(dependent.module, dependent.labels)
        for item, reference in dependent.triggers():
            theirs = repetition_of(dependent.module, labels_of(reference))
            if theirs.can_be_empty() and _can_outlive(own, theirs):
                message = (
                    f"When the {theirs.kind} of {resource_of(reference)} gives it no instance and this block has one, "
                    'every plan fails with "no change found".'
                )
                yield dependent.finding(Rule.NO_INSTANCE, Severity.WARNING, item, message, _fix(reference, own))


def _can_outlive(own: Repetition, theirs: Repetition) -> bool:
    if set(own.sizes()) == {0}:
        return False
    if set(theirs.sizes()) == {0}:
        return True
    mine, needed = own.inputs().names, theirs.inputs()
    if needed.any_may_suffice and not needed.names.isdisjoint(mine):
        return False
    return not needed.names <= mine


def _fix(reference: Reference, own: Repetition) -> Fix:
    watched, name = spelt(reference, own.own_key), f"{reference.name}_or_none"
    advice = f"Give this block the condition of {resource_of(reference)} too"
    if own.own_key in watched:
        return Fix(f"{advice}, so that their keys match.")
    value = watched if watched == resource_of(reference) else f"try({watched}, null)"
    return Fix(
        f"{advice}, or list terraform_data.{name} in its place, which always exists.",
        f'resource "terraform_data" "{name}" {{\n  input = {value}\n}}',
    )

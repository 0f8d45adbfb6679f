"""create_before_destroy keeps the old object until after the trigger has changed, so a failure can strand it."""

from collections.abc import Iterator

from tfmend.checks.dependents import Dependent, Item
from tfmend.checks.model import ADD_WIRES, Finding, Fix, Rule, Severity
from tfmend.checks.remembered import is_remembered
from tfmend.checks.subject import Subject
from tfmend.checks.wires import is_covered
from tfmend.evidence.config.model import Reference

SUMMARY = "A failed apply can lose this replacement, because create_before_destroy is in force."
_INSTALLED = Fix("Its module is installed, so `tfmend check --fix` must run in that module's own source.")


def find(subject: Subject) -> Iterator[Finding]:
    for dependent in subject.dependents:
        origin = subject.created_first.get(dependent.node)
        if not origin or not (items := open_items(dependent)) or is_covered(dependent):
            continue
        watched = " or ".join(dependent.spelt(reference) for _, reference in items)
        how, place = "sets create_before_destroy", None
        if origin != dependent.node:
            how = f"inherits create_before_destroy from {origin.block}"
            place = subject.modules[origin.calls].location(origin.labels)
        message = f"It {how}, so an apply that stops after {watched} has changed loses the replacement."
        fix = _INSTALLED if subject.is_installed(dependent.calls) else ADD_WIRES
        yield dependent.finding(Rule.EXPOSED, Severity.WARNING, items[0][0], message, fix)._replace(origin=place)


def open_items(dependent: Dependent) -> list[tuple[Item, Reference]]:
    return [(item, each) for item, each in dependent.triggers() if not is_remembered(dependent, each)]

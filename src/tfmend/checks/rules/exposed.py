"""create_before_destroy keeps the old object until after the trigger has changed, so a failure can strand it."""

from collections.abc import Iterator

from tfmend.checks.create_first import origins
from tfmend.checks.dependents import block_address
from tfmend.checks.lasting import is_remembered, lasting_fix
from tfmend.checks.model import Finding, Rule, Severity
from tfmend.checks.repetition import repetition_of
from tfmend.checks.spelling import spelt
from tfmend.checks.subject import Subject
from tfmend.evidence.config.dependencies import Node, NodeKind

SUMMARY = "A failed apply can lose this replacement, because create_before_destroy is in force."


def find(subject: Subject) -> Iterator[Finding]:
    dependents = {Node(each.calls, NodeKind.RESOURCE, each.labels): each for each in subject.dependents}
    for node, origin in origins(subject.modules, dependents).items():
        dependent = dependents[node]
        open_items = [(item, each) for item, each in dependent.triggers() if not is_remembered(dependent, each)]
        if not open_items:
            continue
        own_key = repetition_of(dependent.module, dependent.labels).own_key
        watched = [spelt(reference, own_key) for _, reference in open_items]
        how, place = "sets create_before_destroy", None
        if origin != node:
            how = f"inherits create_before_destroy from {block_address(origin.calls, origin.labels)}"
            place = subject.modules[origin.calls].location(origin.labels)
        message = f"It {how}, so an apply that stops after {' or '.join(watched)} has changed loses the replacement."
        fix = lasting_fix(dependent.labels[1], watched, dependent.module.body(dependent.labels).arguments)
        yield dependent.finding(Rule.EXPOSED, Severity.WARNING, open_items[0][0], message, fix)._replace(origin=place)

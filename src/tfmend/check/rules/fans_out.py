"""The rule `fans-out`: a dependent lists a whole resource whose instances have the same keys as its own.

With `for_each` on both, `replace_triggered_by = [aws_instance.web]` replaces every instance of the dependent when any
one server changes. `aws_instance.web[each.key]` is probably what was meant.
"""

from collections.abc import Iterator

from tfmend.check.dependents import Dependent
from tfmend.check.finding import Finding, Fix, Rule, Severity
from tfmend.check.repetition import Repetition, repetition_of
from tfmend.check.subject import Subject
from tfmend.read.config.expressions import mentions_in
from tfmend.read.config.resource_block import Reference

SUMMARY = "A change to one instance of the trigger replaces every instance of the dependent."


def find(subject: Subject) -> Iterator[Finding]:
    for dependent in subject.dependents:
        of_dependent = dependent.repetition
        for item, reference in dependent.triggers():
            is_whole = reference.key is None and not reference.path
            of_trigger = repetition_of(of_dependent.module, reference.labels)
            if is_whole and _shares_keys(of_dependent, of_trigger) and not _reads_them_all(dependent, reference):
                name = reference.resource
                message = f"A change to any one instance of {name} replaces all of its instances, not only the match."
                has_all = of_dependent.source in (of_trigger.source, name) or not of_trigger.can_be_empty()
                caveat = "" if has_all else f" Each of this block's keys must then be one of {name}, or plans fail."
                fix = Fix(
                    f"Write {name}[{of_dependent.own_key}], to watch only the instance with the same key.{caveat}"
                )
                yield dependent.finding(Rule.FANS_OUT, Severity.WARNING, item, message, fix)


def _shares_keys(of_dependent: Repetition, of_trigger: Repetition) -> bool:
    """Whether the trigger can have several instances, and both blocks take their keys from the same collection."""
    if (
        not of_dependent.is_keyed
        or of_trigger.kind is not of_dependent.kind
        or all(size in (0, 1) for size in of_trigger.sizes())
    ):
        return False
    return not of_dependent.key_sources().isdisjoint(of_trigger.key_sources())


def _reads_them_all(dependent: Dependent, reference: Reference) -> bool:
    """Whether the dependent's arguments use every instance of the trigger.

    Then it is meant to follow them all, like a cluster member that is given the address of every peer.
    """
    mentioned = mentions_in(dependent.module.body(dependent.labels), ("count", "for_each", "depends_on", "lifecycle"))
    return any(
        mention[:2] == (reference.type, reference.name) and mention[2:3] in ((), ("[*]",)) for mention in mentioned
    )

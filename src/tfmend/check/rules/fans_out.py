"""A keyed dependent that watches every instance of a resource with the same keys."""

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
        own = dependent.repetition
        for item, reference in dependent.triggers():
            is_whole = reference.key is None and not reference.path
            theirs = repetition_of(own.module, reference.labels)
            if is_whole and _shares_keys(own, theirs) and not _reads_them_all(dependent, reference):
                name = reference.resource
                message = f"A change to any one instance of {name} replaces all of its instances, not only the match."
                has_all = own.source in (theirs.source, name) or not theirs.can_be_empty()
                caveat = "" if has_all else f" Each of this block's keys must then be one of {name}, or plans fail."
                fix = Fix(f"Write {name}[{own.own_key}], to watch only the instance with the same key.{caveat}")
                yield dependent.finding(Rule.FANS_OUT, Severity.WARNING, item, message, fix)


def _shares_keys(own: Repetition, theirs: Repetition) -> bool:
    if not own.is_keyed or theirs.kind is not own.kind or all(size in (0, 1) for size in theirs.sizes()):
        return False
    return not own.key_sources().isdisjoint(theirs.key_sources())


def _reads_them_all(dependent: Dependent, reference: Reference) -> bool:
    """Whether it reads every instance. A cluster's member that is given every peer is meant to follow them all."""
    found = mentions_in(dependent.module.body(dependent.labels), ("count", "for_each", "depends_on", "lifecycle"))
    return any(each[:2] == (reference.type, reference.name) and each[2:3] in ((), ("[*]",)) for each in found)

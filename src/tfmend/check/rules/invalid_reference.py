"""The rule `invalid-reference`: an item that the engine refuses, such as a variable or a resource that does not exist.

The engine refuses some at `validate`, and others only at the first plan that has an instance of the dependent.
"""

from collections.abc import Iterator
from difflib import get_close_matches

from tfmend.check.dependents import Dependent, Item, spelt
from tfmend.check.finding import Finding, Fix, Rule, Severity
from tfmend.check.repetition import Repeat, Repetition, repetition_of
from tfmend.check.subject import Subject
from tfmend.read.config.expressions import Mention, mentions, words_of
from tfmend.read.config.resource_block import Index, Reference

SUMMARY = "The engine refuses this item of replace_triggered_by."

_NOT_RESOURCES = {
    "var": "a variable",
    "local": "a local value",
    "module": "a module",
    "data": "a data source",
    "path": "a path",
    "terraform": "a setting",
}
_OWN_KEYS: dict[Mention, Repeat] = {("each", "key"): Repeat.FOR_EACH, ("count", "index"): Repeat.COUNT}
"""The two ways to write an instance's own key, each with the argument that the block must have for it."""
_PLAIN = "Name one resource of this module in each item, indexed by a literal, count.index or each.key at most."

Problem = tuple[str, Fix]
"""A finding's message, and its fix."""


def find(subject: Subject) -> Iterator[Finding]:
    for dependent in subject.dependents:
        for item in dependent.items:
            if not item.is_readable:
                continue
            severity = Severity.ERROR
            problem = _wrong_form(dependent, item) or _wrong_key(dependent, item)
            if not problem and (problem := _undeclared(dependent, item)) and subject.has_generated_files:
                # A generated file may declare the resource, but only in the root module.
                severity = Severity.ERROR if dependent.calls else Severity.WARNING
            if problem:
                yield dependent.finding(Rule.INVALID_REFERENCE, severity, item, *problem)


def _wrong_form(dependent: Dependent, item: Item) -> Problem | None:
    """The problem with an item that is not a plain reference to another managed resource."""
    tokens, reference = words_of(item.source), item.reference
    if not item.is_listed or tokens[:1] == ["for"]:
        return "The engine refuses a replace_triggered_by that is not a literal list.", Fix(_PLAIN)
    if reference is None:
        return "The engine refuses an item that is not a plain reference to a resource.", Fix(_PLAIN)
    if reference.type in _NOT_RESOURCES:
        return _not_a_resource(reference, dependent.repetition)
    if reference.type in ("each", "count", "self", "ephemeral", "action"):
        return f"The engine refuses {reference.resource}, which is not a managed resource.", Fix(_PLAIN)
    if reference.labels == dependent.labels:
        return "The engine refuses a resource that names itself.", Fix(
            "Put the value to watch in the triggers_replace of a terraform_data, and list that in its place."
        )
    return None


def _not_a_resource(reference: Reference, repetition: Repetition) -> Problem:
    """The problem with an item that names a variable, a local or the like. The fix is to wrap it in a terraform_data.

    The fix uses `triggers_replace` and not `input`: a plan prints the copy of `input` in `output`, even if sensitive.
    """
    value, name = spelt(reference, repetition.own_key), f"{reference.name}_changed"
    message = f"The engine refuses {value}, which is {_NOT_RESOURCES[reference.type]} and not a managed resource."
    advice = "the triggers_replace of a terraform_data"
    if reference.type == "var" and repetition.module.is_ephemeral(reference.name):
        return message, Fix(f"Nothing can keep an ephemeral value. Put its version in {advice}, and list that.")
    if repetition.own_key in value:
        return message, Fix(f"Put {value} in {advice} with the same {repetition.kind}, and list that.")
    # No snippet is given here, since the value may be ephemeral, or a whole object that every refresh changes.
    if reference.type != "var":
        return message, Fix(f"Put the one value to watch in {advice}, and list that in its place.")
    return message, Fix(
        f"Put it in a terraform_data, and list terraform_data.{name} in its place.",
        f'resource "terraform_data" "{name}" {{\n  triggers_replace = {value}\n}}',
    )


def _undeclared(dependent: Dependent, item: Item) -> Problem | None:
    """The problem with an item that names no resource of its module. None if a file that may declare it is unparsed."""
    module = dependent.module
    if not item.reference or item.reference.labels in module or module.unparsed:
        return None
    name = item.reference.resource
    others = [".".join(labels[1:]) for labels in module.resources if labels != dependent.labels]
    advice = "Name a resource of this module, or remove the item."
    if close := get_close_matches(name, others, n=1, cutoff=0.9):
        advice = f"Did you mean {close[0]}? {advice}"
    return f"The engine refuses {name}, which this module does not declare.", Fix(advice)


def _wrong_key(dependent: Dependent, item: Item) -> Problem | None:
    """The problem with an item whose index does not fit the count or for_each of the dependent or the trigger."""
    module, reference = dependent.module, item.reference
    if not reference or not module.is_fully_read(dependent.labels) or not module.is_fully_read(reference.labels):
        return None
    of_dependent, of_trigger = dependent.repetition, repetition_of(module, reference.labels)
    for used in mentions(item.source):
        if _OWN_KEYS.get(used[:2], of_dependent.kind) is not of_dependent.kind:
            message = f"The engine refuses {'.'.join(used)} in a block that has no {_OWN_KEYS[used[:2]]}."
            return message, Fix(
                f"Use {of_dependent.own_key}." if of_dependent.is_keyed else "Use a literal key, or none."
            )
    if advice := _key_advice(reference, of_dependent, of_trigger):
        message = f'Every plan fails with "no change found", since {dependent.spelt(reference)} names no instance.'
        return message, Fix(advice)
    return None


def _key_advice(reference: Reference, of_dependent: Repetition, of_trigger: Repetition) -> str | None:
    """How to mend a reference that can name no instance of the trigger. None if it can name one."""
    name, key = reference.resource, reference.key
    if key is None:
        example = (
            of_dependent.own_key
            if of_dependent.kind is of_trigger.kind
            else "0"
            if of_trigger.kind is Repeat.COUNT
            else '"KEY"'
        )
        advice = f"It has {of_trigger.kind}: write {name}[{example}] before the attribute, or {name} alone."
        return advice if of_trigger.is_keyed and reference.path else None
    if not of_trigger.is_keyed:
        return f"Drop the index: {name} has neither count nor for_each."
    kind = of_dependent.kind if isinstance(key, Index) else Repeat.COUNT if isinstance(key, int) else Repeat.FOR_EACH
    if kind is not of_trigger.kind:
        key_type = "number" if of_trigger.kind is Repeat.COUNT else "string"
        return f"Index {name} with a {key_type}, as it has {of_trigger.kind}."
    sizes = of_trigger.sizes()
    if isinstance(key, int) and any(sizes) and all(size is not None and size <= key for size in sizes):
        return f"Use an index below the count of {name}."
    return None

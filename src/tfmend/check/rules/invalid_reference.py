"""An item that the engine refuses, at validate or at the first plan that has an instance of the dependent."""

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
_PLAIN = "Name one resource of this module in each item, indexed by a literal, count.index or each.key at most."

Fault = tuple[str, Fix]


def find(subject: Subject) -> Iterator[Finding]:
    for dependent in subject.dependents:
        for item in dependent.items:
            if not item.is_readable:
                continue
            severity = Severity.ERROR
            fault = _wrong_form(dependent, item) or _wrong_key(dependent, item)
            if not fault and (fault := _undeclared(dependent, item)) and subject.has_generated_files:
                severity = Severity.ERROR if dependent.calls else Severity.WARNING
            if fault:
                yield dependent.finding(Rule.INVALID_REFERENCE, severity, item, *fault)


def _wrong_form(dependent: Dependent, item: Item) -> Fault | None:
    row, reference = words_of(item.source), item.reference
    if not item.is_listed or row[:1] == ["for"]:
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


def _not_a_resource(reference: Reference, own: Repetition) -> Fault:
    """Not `input`, whose copy in `output` a plan prints even if the value is sensitive."""
    value, name = spelt(reference, own.own_key), f"{reference.name}_changed"
    message = f"The engine refuses {value}, which is {_NOT_RESOURCES[reference.type]} and not a managed resource."
    advice = "the triggers_replace of a terraform_data"
    if reference.type == "var" and own.module.is_ephemeral(reference.name):
        return message, Fix(f"Nothing can keep an ephemeral value. Put its version in {advice}, and list that.")
    if own.own_key in value:
        return message, Fix(f"Put {value} in {advice} with the same {own.kind}, and list that.")
    if reference.type != "var":  # it may be ephemeral, or a whole object that each refresh changes
        return message, Fix(f"Put the one value to watch in {advice}, and list that in its place.")
    return message, Fix(
        f"Put it in a terraform_data, and list terraform_data.{name} in its place.",
        f'resource "terraform_data" "{name}" {{\n  triggers_replace = {value}\n}}',
    )


def _undeclared(dependent: Dependent, item: Item) -> Fault | None:
    module = dependent.module
    if not item.reference or item.reference.labels in module or module.unparsed:
        return None
    name = item.reference.resource
    others = [".".join(each[1:]) for each in module.resources if each != dependent.labels]
    advice = "Name a resource of this module, or remove the item."
    if close := get_close_matches(name, others, n=1, cutoff=0.9):
        advice = f"Did you mean {close[0]}? {advice}"
    return f"The engine refuses {name}, which this module does not declare.", Fix(advice)


def _wrong_key(dependent: Dependent, item: Item) -> Fault | None:
    module, reference = dependent.module, item.reference
    if not reference or not module.is_sound(dependent.labels) or not module.is_sound(reference.labels):
        return None
    own, theirs = dependent.repetition, repetition_of(module, reference.labels)
    for used in mentions(item.source):
        if _OWN_KEYS.get(used[:2], own.kind) is not own.kind:
            message = f"The engine refuses {'.'.join(used)} in a block that has no {_OWN_KEYS[used[:2]]}."
            return message, Fix(f"Use {own.own_key}." if own.is_keyed else "Use a literal key, or none.")
    if advice := _key_advice(reference, own, theirs):
        message = f'Every plan fails with "no change found", since {dependent.spelt(reference)} names no instance.'
        return message, Fix(advice)
    return None


def _key_advice(reference: Reference, own: Repetition, theirs: Repetition) -> str | None:
    name, key = reference.resource, reference.key
    if key is None:
        example = own.own_key if own.kind is theirs.kind else "0" if theirs.kind is Repeat.COUNT else '"KEY"'
        advice = f"It has {theirs.kind}: write {name}[{example}] before the attribute, or {name} alone."
        return advice if theirs.is_keyed and reference.path else None
    if not theirs.is_keyed:
        return f"Drop the index: {name} has neither count nor for_each."
    kind = own.kind if isinstance(key, Index) else Repeat.COUNT if isinstance(key, int) else Repeat.FOR_EACH
    if kind is not theirs.kind:
        return f"Index {name} with a {'number' if theirs.kind is Repeat.COUNT else 'string'}, as it has {theirs.kind}."
    sizes = theirs.sizes()
    if isinstance(key, int) and any(sizes) and all(size is not None and size <= key for size in sizes):
        return f"Use an index below the count of {name}."
    return None

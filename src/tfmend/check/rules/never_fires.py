"""The rule `never-fires`: an item that the engine accepts, but that cannot do what it was written for.

There are six cases: a time_rotating, a local_file, the id of a terraform_data that is only ever updated, the output of
one that has no input, a wrong kind of step into a map or an object, and an item in an override file.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tfmend.check.dependents import Dependent
from tfmend.check.finding import Finding, Fix, Rule, Severity
from tfmend.check.repetition import repetition_of
from tfmend.check.rules.exposed import forcing_argument, is_tracked_by_argument
from tfmend.check.subject import Subject
from tfmend.core.firing import MAYBE, NO, YES, Chance, ObjectDiff, can_follow, fires, is_map
from tfmend.read.address import NAME
from tfmend.read.config.dependencies import Dependencies, Node, NodeKind
from tfmend.read.config.engine_version import LANGUAGE, oldest_allowed
from tfmend.read.config.expressions import Mention, mentions, mentions_in, words_of
from tfmend.read.config.modules import Labels, Module
from tfmend.read.config.resource_block import KEYWORD, Reference
from tfmend.read.engines import TOFU

SUMMARY = "This item of replace_triggered_by cannot do its job."


class Problem(NamedTuple):
    """Why an item never fires, and the fix. A problem that is not certain gives a warning and not an error."""

    message: str
    fix: Fix
    is_certain: bool = True


def find(subject: Subject) -> Iterator[Finding]:
    for dependent in subject.dependents:
        for item, reference in dependent.triggers():
            if problem := (
                _rotation(subject, dependent, reference)
                or _local_file(subject, dependent, reference)
                or _constant_id(dependent, reference)
                or _output_without_input(dependent, reference)
                or _wrong_step(dependent, reference)
            ):
                severity = Severity.ERROR if problem.is_certain else Severity.WARNING
                yield dependent.finding(Rule.NEVER_FIRES, severity, item, problem.message, problem.fix)
        in_force = {item.reference for item in dependent.items}
        if ignored := [item for item in dependent.overriding if item.reference not in in_force]:
            message = "The engine ignores a replace_triggered_by in an override file, so this never replaces anything."
            fix = Fix("Move it to the lifecycle of the block that this one overrides.")
            yield dependent.finding(Rule.NEVER_FIRES, Severity.ERROR, ignored[0], message, fix)


def _rotation(subject: Subject, dependent: Dependent, reference: Reference) -> Problem | None:
    """An expired time_rotating drops out of the state and is planned as a create, which fires no trigger.

    OpenTofu 1.12 and later are the exception.
    """
    if reference.type != "time_rotating" or (on_create := _create_fires(subject, dependent)) is YES:
        return None
    clock = Node(dependent.calls, NodeKind.RESOURCE, reference.labels)
    other_way = _rotates_another_way(subject, dependent, clock)
    if other_way is YES:
        return None
    message = f"When {reference.resource} expires it is created anew, which fires a trigger only on OpenTofu 1.12+"
    if on_create is MAYBE:
        message += ", and nothing here requires that version."
    elif other_way is MAYBE:
        message += ", so this rotates only if an argument that uses the time forces replacement."
    else:
        message += ", so it never rotates this block."
    return Problem(message, _through_time_static(dependent, reference), on_create is other_way is NO)


def _local_file(subject: Subject, dependent: Dependent, reference: Reference) -> Problem | None:
    """A local_file that is not on the disk, as in a fresh checkout, is planned as a create and not as a replacement."""
    if reference.type not in ("local_file", "local_sensitive_file") or _create_fires(subject, dependent) is YES:
        return None
    if is_tracked_by_argument(dependent, reference):
        return None
    return Problem(
        f"In a fresh checkout {reference.resource} is created and not replaced, so in a pipeline it never fires.",
        Fix("Put the file's content in the triggers_replace of a terraform_data, and list that in its place."),
        is_certain=False,
    )


def _create_fires(subject: Subject, dependent: Dependent) -> Chance:
    """Whether this configuration's engine fires a trigger that is merely created, as OpenTofu does from 1.12."""
    root = subject.modules[()]
    if subject.engine.name != TOFU and LANGUAGE not in root:
        return NO
    if subject.engine.version:
        return fires(ObjectDiff(created=YES), (), subject.engine)
    return YES if max(map(oldest_allowed, (root, dependent.module))) >= (1, 12) else MAYBE


def _rotates_another_way(subject: Subject, dependent: Dependent, clock: Node) -> Chance:
    """Whether the dependent is replaced anyway when `clock`, a time_rotating, expires.

    YES if the clock's value reaches an argument that forces replacement, or another of the dependent's triggers. MAYBE
    if it reaches some other argument of the dependent.
    """
    graph, module, calls = Dependencies(subject.modules), dependent.module, dependent.calls
    if clock in graph.behind(calls, mentions(forcing_argument(dependent))):
        return YES
    others = [reference.labels for _, reference in dependent.triggers() if reference.labels != clock.labels]
    if any(clock in graph.behind(calls, _used_by(module, labels)) for labels in others):
        return YES
    return MAYBE if clock in graph.behind(calls, _used_by(module, dependent.labels)) else NO


def _used_by(module: Module, labels: Labels) -> Iterator[Mention]:
    """What the block's own arguments refer to, without its meta-arguments and provisioners.

    `each.value` stands for whatever the for_each refers to.
    """
    body = module.body(labels)
    for mention in mentions_in(body, without=("count", "for_each", "depends_on", "lifecycle", "provisioner")):
        yield from mentions(module.argument(labels, "for_each")) if mention[:2] == ("each", "value") else [mention]


def _through_time_static(dependent: Dependent, reference: Reference) -> Fix:
    """The fix for a time_rotating: a time_static that copies its time, and so is replaced whenever it expires."""
    clock, repetition = reference.resource, repetition_of(dependent.module, reference.labels)
    body = f"  rfc3339 = {clock}.rfc3339"
    if repetition.own_key == "count.index":
        body = f"  count   = length({clock})\n  rfc3339 = {clock}[count.index].rfc3339"
    elif repetition.is_keyed:
        body = f"  for_each = {clock}\n  rfc3339  = each.value.rfc3339"
    name = f"{reference.name}_rotated"
    instead = dependent.spelt(Reference("time_static", name, reference.key, ()))
    return Fix(
        f"Add a time_static that follows it, and list {instead} as well. Keep this item, for a change of the period.",
        f'resource "time_static" "{name}" {{\n{body}\n}}',
    )


def _constant_id(dependent: Dependent, reference: Reference) -> Problem | None:
    """The id of a terraform_data that has only an `input` never changes, since a new input is an update in place.

    A terraform_data that has no input either is not reported: it is there for someone to pass to -replace.
    """
    module, labels = dependent.module, reference.labels
    if reference.type != "terraform_data" or reference.path != ("id",) or not module.is_fully_read(labels):
        return None
    is_replaced = module.argument(labels, "triggers_replace") or module.lifecycle(labels, KEYWORD)
    if is_replaced or not module.argument(labels, "input"):
        return None
    return Problem(
        f"A new input updates {reference.resource} in place and leaves its id alone, so this never fires.",
        Fix(f"Write {dependent.spelt(reference._replace(path=()))}, without .id."),
    )


def _output_without_input(dependent: Dependent, reference: Reference) -> Problem | None:
    """The `output` of a terraform_data copies its `input`. With no input both stay null, even in a replacement."""
    module, labels = dependent.module, reference.labels
    is_the_value = reference.type == "terraform_data" and reference.path[:1] in (("input",), ("output",))
    if not is_the_value or not module.is_fully_read(labels) or module.argument(labels, "input"):
        return None
    return Problem(
        f"{reference.resource} has no input, so its {reference.path[0]} is always null, and this never fires.",
        Fix(f"Write {dependent.spelt(reference._replace(path=()))}, without .{reference.path[0]}."),
    )


def _wrong_step(dependent: Dependent, reference: Reference) -> Problem | None:
    """In replace_triggered_by, `.name` leads only into an object, and `["name"]` only into a map.

    So `aws_instance.web.tags.Name` never fires, although it is valid anywhere else.
    """
    if len(reference.path) < 2 or isinstance(reference.path[1], int):
        return None
    as_map, written = _is_map(dependent.module, reference), dependent.spelt(reference)
    if as_map is None or can_follow(["map", None] if as_map else ["object", {}], ("",), reference.dotted[:1]):
        return None
    whole = dependent.spelt(reference._replace(path=reference.path[:1]))
    other = dependent.spelt(reference._replace(dotted=(not reference.dotted[0], *reference.dotted[1:])))
    if as_map:
        verb = "is" if as_map is YES else "is probably"
        message = f"{whole} {verb} a map, and a trigger cannot follow a dot into one, so {written} never fires."
        return Problem(message, Fix(f"Write {other}."), as_map is YES)
    message = f"{whole} is an object, and a trigger cannot follow an index into one, so {written} never fires."
    is_name = isinstance(step := reference.path[1], str) and re.fullmatch(NAME, step)
    return Problem(message, Fix(f"Write {other}." if is_name else "Wrap that value in tomap()."))


def _is_map(module: Module, reference: Reference) -> Chance | None:
    """Whether the attribute that the reference steps into is a map. NO means an object, and None neither or unknown."""
    attribute = str(reference.path[0])
    if reference.type != "terraform_data":
        return is_map(reference.type, attribute) or None
    if not module.is_fully_read(reference.labels):
        return None
    match words_of(module.argument(reference.labels, "input" if attribute == "output" else attribute)):
        case ["tomap", _]:
            return YES
        case [literal] if literal[0] == "{":
            return NO
        case ["var", ".", name]:
            return {"map": YES, "object": NO}.get(module.argument(("variable", name), "type").partition("(")[0])
    return None

"""Which dependents a module's generated file should cover, going by every call of it, and whether it does."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfmend.check.dependents import Dependent, block_address
from tfmend.check.finding import Finding, Fix, Rule, Severity, is_silenced
from tfmend.check.rules.exposed import open_items
from tfmend.check.subject import Subject
from tfmend.check.tripwires import OLDEST_ENGINE, is_covered, pair_labels, rewind_blocker
from tfmend.read.config.engine_version import allows_only_before
from tfmend.read.config.modules import Calls, Labels, Module
from tfmend.read.tripwires import dependent_of
from tfmend.text import some_of

SUMMARY = "The generated tripwires no longer fit the module's rules."


class Use(NamedTuple):
    """One call of a module, in one root."""

    subject: Subject
    calls: Calls
    dependents: Sequence[Dependent]

    @property
    def module(self) -> Module:
        return self.subject.modules[self.calls]


class Wiring(NamedTuple):
    dependents: list[Dependent]
    left_out: list[tuple[Dependent, str]]
    """Those that are exposed and get no pair, with the reason."""


def wiring_of(uses: Sequence[Use], has_other_callers: bool) -> Wiring:
    """`has_other_callers` is whether roots that were not read may call it too."""
    calls: dict[Labels, list[tuple[Use, Dependent]]] = {}
    for use in uses:
        for each in use.dependents:
            calls.setdefault(each.labels, []).append((use, each))
    found, is_too_old = Wiring([], []), any(map(_is_too_old, uses))
    may_inherit_unseen = any(use.subject.config.unread_modules for use in uses)
    for _, own in sorted(calls.items()):
        first = own[0][1]
        if not open_items(first) or is_silenced(Rule.EXPOSED, first.block, own[0][0].subject.config, by_calls=False):
            continue
        origins = [use.subject.created_first.get(each.node) for use, each in own]
        has_a_pair = pair_labels(first.labels)[0] in first.module
        if has_a_pair and not rewind_blocker(first) and (all(origins) or may_inherit_unseen):
            found.dependents.append(first)
        elif any(_is_reported(*each) for each in own):
            is_its_own = origins[0] and origins[0].calls[: len(first.calls)] == first.calls
            reason = rewind_blocker(first)
            if is_too_old:
                reason = "tripwires need Terraform 1.5 or later, and this configuration asks for an older one"
            elif not all(origins) or (has_other_callers and not is_its_own):
                reason = "it inherits create_before_destroy from one caller, and a tripwire would force that on others"
            if reason:
                found.left_out.append((first, reason))
            else:
                found.dependents.append(first)
    return found


def _is_reported(use: Use, dependent: Dependent) -> bool:
    subject = use.subject
    return dependent.node in subject.created_first and not is_silenced(Rule.EXPOSED, dependent.block, subject.config)


def _is_too_old(use: Use) -> bool:
    modules = (use.subject.modules[use.calls[:depth]] for depth in range(len(use.calls) + 1))
    is_pinned = () < use.subject.engine.numbers < OLDEST_ENGINE
    return is_pinned or any(allows_only_before(each, OLDEST_ENGINE) for each in modules)


def find(use: Use, wiring: Wiring) -> Iterator[Finding]:
    module = use.module
    wanted = {labels for each in wiring.dependents for labels in pair_labels(each.labels)}
    unfit = [".".join(each.labels[1:]) for each in wiring.dependents if not is_covered(each)]
    unfit += (str(dependent_of(block_address((), each))) for each in module.wires if each not in wanted)
    if module.wires and unfit:
        names = some_of(list(dict.fromkeys(unfit)))
        message = f"The generated file no longer fits {names}, so it may fail a healthy plan or miss a loss."
        block, place = block_address(use.calls, module.wires[0]), module.location(module.wires[0])
        yield Finding(Rule.OUTDATED_TRIPWIRES, Severity.ERROR, block, place, message, Fix("Run `tfmend check --fix`."))

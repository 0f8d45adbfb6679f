"""The rule `outdated-tripwires`: a module's generated file does not have the tripwires that it should.

`wanted_tripwires` decides which dependents should have them, also for `--fix`. All calls of a module share the one
file, so that decision goes by every call.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfmend.check.dependents import Dependent, block_address
from tfmend.check.finding import Finding, Fix, Rule, Severity, is_silenced
from tfmend.check.rules.exposed import exposed_items
from tfmend.check.subject import Subject
from tfmend.check.tripwires import OLDEST_ENGINE, is_covered, pair_labels, why_no_pair
from tfmend.read.config.engine_version import allows_only_before
from tfmend.read.config.modules import Calls, Labels, Module
from tfmend.read.tripwires import dependent_of
from tfmend.text import some_of

SUMMARY = "The generated tripwires no longer fit the module's rules."


class ModuleUse(NamedTuple):
    """One call of a module, in one root module, with the dependents in it."""

    subject: Subject
    calls: Calls
    dependents: Sequence[Dependent]

    @property
    def module(self) -> Module:
        return self.subject.modules[self.calls]


class WantedTripwires(NamedTuple):
    """The tripwires that one module should have."""

    dependents: list[Dependent]
    """The dependents that should each have a pair of tripwires."""
    left_out: list[tuple[Dependent, str]]
    """The exposed dependents that can get no pair, each with the reason."""


def find(use: ModuleUse, wanted: WantedTripwires) -> Iterator[Finding]:
    """One finding if the module has tripwires, and some are missing, out of date or no longer needed."""
    module = use.module
    wanted_labels = {labels for dependent in wanted.dependents for labels in pair_labels(dependent.labels)}
    outdated = [".".join(dependent.labels[1:]) for dependent in wanted.dependents if not is_covered(dependent)]
    outdated += (str(dependent_of(block_address((), labels))) for labels in module.wires if labels not in wanted_labels)
    if module.wires and outdated:
        names = some_of(list(dict.fromkeys(outdated)))
        message = f"The generated file no longer fits {names}, so it may fail a healthy plan or miss a loss."
        block, place = block_address(use.calls, module.wires[0]), module.location(module.wires[0])
        yield Finding(Rule.OUTDATED_TRIPWIRES, Severity.ERROR, block, place, message, Fix("Run `tfmend check --fix`."))


def wanted_tripwires(uses: Sequence[ModuleUse], has_other_callers: bool) -> WantedTripwires:
    """Which of a module's dependents should have tripwires, going by all its `uses`.

    `has_other_callers` says that root modules which were not read may call the module too.
    """
    by_block: dict[Labels, list[tuple[ModuleUse, Dependent]]] = {}
    for use in uses:
        for dependent in use.dependents:
            by_block.setdefault(dependent.labels, []).append((use, dependent))
    wanted, is_too_old = WantedTripwires([], []), any(map(_is_too_old, uses))
    may_inherit_from_unread = any(use.subject.config.unread_modules for use in uses)
    for _, calls in sorted(by_block.items()):
        first_use, first = calls[0]
        if not exposed_items(first) or is_silenced(Rule.EXPOSED, first.block, first_use.subject.config, by_calls=False):
            continue
        origins = [use.subject.create_before_destroy_origins.get(dependent.node) for use, dependent in calls]
        has_a_pair = pair_labels(first.labels)[0] in first.module
        # A pair that exists stays for as long as create_before_destroy may apply in every call.
        if has_a_pair and not why_no_pair(first) and (all(origins) or may_inherit_from_unread):
            wanted.dependents.append(first)
        elif any(_is_reported(*call) for call in calls):
            is_set_in_module = origins[0] and origins[0].calls[: len(first.calls)] == first.calls
            reason = why_no_pair(first)
            if is_too_old:
                reason = "tripwires need Terraform 1.5 or later, and this configuration asks for an older one"
            elif not all(origins) or (has_other_callers and not is_set_in_module):
                reason = "it inherits create_before_destroy from one caller, and a tripwire would force that on others"
            if reason:
                wanted.left_out.append((first, reason))
            else:
                wanted.dependents.append(first)
    return wanted


def _is_reported(use: ModuleUse, dependent: Dependent) -> bool:
    """Whether create_before_destroy applies to the dependent in this call, and no comment silences `exposed`."""
    is_created_first = dependent.node in use.subject.create_before_destroy_origins
    return is_created_first and not is_silenced(Rule.EXPOSED, dependent.block, use.subject.config)


def _is_too_old(use: ModuleUse) -> bool:
    """Whether the engine, or the required_version of the module or of a caller, rules out tripwires."""
    modules = (use.subject.modules[use.calls[:depth]] for depth in range(len(use.calls) + 1))
    is_pinned = () < use.subject.engine.numbers < OLDEST_ENGINE
    return is_pinned or any(allows_only_before(module, OLDEST_ENGINE) for module in modules)

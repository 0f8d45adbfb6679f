"""The replacements that a plan's triggers call for, and that the plan does not hold.

The rules `stranded` and `dropped` turn these into findings.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tfmend.check.dependents import block_address
from tfmend.check.finding import Finding, Fix, Rule, Severity
from tfmend.core.expected import ExpectedReplacement, Origin, expected_in
from tfmend.read.address import Address
from tfmend.read.config.modules import Config, block_key
from tfmend.read.config.resource_block import Location
from tfmend.read.engines import EngineVersion
from tfmend.read.plan.plan import Plan


class MissingReplacements(NamedTuple):
    """The instances of one block that the plan should replace and does not, all for the same reason."""

    block: Address
    location: Location
    origin: Origin
    """Why they are missing: targeting left them out, or the engine dropped the replacement."""
    is_certain: bool
    """Whether the trigger surely fires."""
    instances: tuple[Address, ...]
    triggers: tuple[Address, ...]

    def finding(self, rule: Rule, message: str, fix: Fix) -> Finding:
        severity = Severity.ERROR if self.is_certain else Severity.WARNING
        return Finding(rule, severity, self.block, self.location, message, fix, self.instances)


def missing_replacements(plan: Plan, config: Config, engine: EngineVersion) -> Iterator[MissingReplacements]:
    """What the plan fails to replace, grouped by block, reason and certainty."""
    groups: dict[object, list[ExpectedReplacement]] = {}
    for expected in expected_in(plan, config, engine):
        if expected.origin in (Origin.UNTARGETED, Origin.DROPPED):
            groups.setdefault((block_key(expected.address), expected.origin, expected.certain), []).append(expected)
    for group in groups.values():
        first = group[0]
        calls, type_, name = block_key(first.address)
        block = config.block(first.address)
        yield MissingReplacements(
            block_address(calls, ("resource", type_, name)),
            (block.trigger_location or block.location) if block else Location(plan.source, 1),
            first.origin,
            first.certain,
            tuple(sorted((expected.address for expected in group), key=Address.sort_key)),
            tuple(sorted({trigger for expected in group for trigger in expected.triggers}, key=Address.sort_key)),
        )

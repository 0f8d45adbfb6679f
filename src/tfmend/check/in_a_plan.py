"""The replacements that a plan owes and does not hold, by block."""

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


class Shortfall(NamedTuple):
    block: Address
    location: Location
    origin: Origin
    is_certain: bool
    instances: tuple[Address, ...]
    triggers: tuple[Address, ...]

    def finding(self, rule: Rule, message: str, fix: Fix) -> Finding:
        severity = Severity.ERROR if self.is_certain else Severity.WARNING
        return Finding(rule, severity, self.block, self.location, message, fix, self.instances)


def shortfalls(plan: Plan, config: Config, engine: EngineVersion) -> Iterator[Shortfall]:
    groups: dict[object, list[ExpectedReplacement]] = {}
    for expected in expected_in(plan, config, engine):
        if expected.origin in (Origin.UNTARGETED, Origin.DROPPED):
            groups.setdefault((block_key(expected.address), expected.origin, expected.certain), []).append(expected)
    for expectations in groups.values():
        first = expectations[0]
        calls, type_, name = block_key(first.address)
        block = config.block(first.address)
        yield Shortfall(
            block_address(calls, ("resource", type_, name)),
            (block.trigger_location or block.location) if block else Location(plan.source, 1),
            first.origin,
            first.certain,
            tuple(sorted((each.address for each in expectations), key=Address.sort_key)),
            tuple(sorted({trigger for each in expectations for trigger in each.triggers}, key=Address.sort_key)),
        )

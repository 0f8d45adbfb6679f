"""The replacements that a plan owes and does not hold, by block."""

from collections.abc import Iterator
from typing import NamedTuple

from tfmend.address import Address
from tfmend.checks.dependents import block_address
from tfmend.checks.model import Finding, Fix, Rule, Severity
from tfmend.evidence.config.model import Location
from tfmend.evidence.config.modules import Config, block_key
from tfmend.evidence.engines import EngineVersion
from tfmend.evidence.plan.model import Plan
from tfmend.verdicts.owed import Debt, Origin, debts_in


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
    groups: dict[object, list[Debt]] = {}
    for debt in debts_in(plan, config, engine):
        if debt.origin in (Origin.UNTARGETED, Origin.DROPPED):
            groups.setdefault((block_key(debt.address), debt.origin, debt.certain), []).append(debt)
    for debts in groups.values():
        first = debts[0]
        calls, type_, name = block_key(first.address)
        block = config.block(first.address)
        yield Shortfall(
            block_address(calls, ("resource", type_, name)),
            (block.trigger_location or block.location) if block else Location(plan.source, 1),
            first.origin,
            first.certain,
            tuple(sorted((each.address for each in debts), key=Address.sort_key)),
            tuple(sorted({trigger for each in debts for trigger in each.triggers}, key=Address.sort_key)),
        )

"""The doubt when the first plan of the evidence found what a failed apply leaves."""

from collections.abc import Collection

from tfmend.address import Address
from tfmend.evidence.config.modules import Config
from tfmend.evidence.plan.model import Action, Plan, Reason
from tfmend.evidence.state import State
from tfmend.timeline.records import Evidence


def damage_at_start(evidence: Evidence) -> set[Address]:
    """What was tainted or had a deposed object."""
    plan = evidence.attempts[0].plan if evidence.attempts else None
    return (
        {*plan.deposed, *(each for each in plan.acting if plan.changes[each].reason is Reason.TAINTED)}
        if plan
        else set()
    )


def held_up_by(
    damaged: Collection[Address], plan: Plan, dependents: Collection[Address], state: State, config: Config
) -> list[Address]:
    """The dependents that such a failure kept from starting, and that no plan will replace by itself."""
    waiting = {each for block in {each.block for each in damaged} for each in state.waiting_for.get(block, ())}
    # What never started can only have been tainted on purpose, so someone has checked that failure.
    if any(_is_taint_of_a_loss(each, plan, config) for each in waiting.intersection(damaged)):
        return []
    return [each for each in dependents if each in waiting and not state.objects[each].tainted]


def _is_taint_of_a_loss(address: Address, plan: Plan, config: Config) -> bool:
    """A failed create-first replacement would have left a deposed object."""
    block = config.block(address)
    return (
        bool(block and block.triggers)
        and address not in plan.deposed
        and plan.changes[address].action is Action.CREATE_FIRST
    )

"""Warnings about a recovery: what it will do, or fail to do, that its user may not expect."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tfmend.core.findings import Findings
from tfmend.core.verdicts import Verdict
from tfmend.failures.kinds import LeftoverKind
from tfmend.read.address import Address
from tfmend.recover.planning.choices import Choices, Strategy
from tfmend.runs.evidence import Evidence


class Effect(Enum):
    """A kind of warning. report/steps.py has the message for each."""

    PULLED_IN = auto()
    REPEATED = auto()
    TAINT_UNCHECKED = auto()
    PLAN_WILL_FAIL = auto()
    TAINT_BREAKS_PLANS = auto()
    PROVISIONERS_SKIPPED = auto()
    LEFT_TAINTED = auto()


class SideEffect(NamedTuple):
    effect: Effect
    addresses: tuple[Address, ...]


def side_effects(
    replace: Sequence[Address], findings: Findings, evidence: Evidence, choices: Choices
) -> Iterator[SideEffect]:
    pulled_in, tainting = findings.cascade.of(replace), choices.strategy is Strategy.TAINT
    done = (replacement.address for replacement in findings.having(Verdict.DONE))
    tainted = (leftover.address for leftover in findings.leftovers if leftover.kind is LeftoverKind.TAINTED)
    affected = {
        Effect.PULLED_IN: sorted(set(pulled_in) & set(choices.exclude), key=Address.sort_key),
        Effect.REPEATED: [address for address in done if address in choices.include],
        Effect.TAINT_UNCHECKED: replace if tainting and evidence.config is None else (),
        Effect.TAINT_BREAKS_PLANS if tainting else Effect.PLAN_WILL_FAIL: protected([*replace, *pulled_in], evidence),
        Effect.PROVISIONERS_SKIPPED: skipping_provisioners_if_tainted(replace, evidence) if tainting else (),
        Effect.LEFT_TAINTED: with_destroy_provisioners([*filter(None, tainted), *findings.tainted], evidence),
    }
    return (SideEffect(effect, tuple(addresses)) for effect, addresses in affected.items() if addresses)


def protected(addresses: Sequence[Address], evidence: Evidence) -> list[Address]:
    """The instances whose block has prevent_destroy."""
    return [address for address in addresses if (block := evidence.block_now(address)) and block.prevent_destroy]


def with_destroy_provisioners(addresses: Sequence[Address], evidence: Evidence) -> list[Address]:
    return [
        address for address in addresses if (block := evidence.block_now(address)) and block.has_destroy_provisioner
    ]


def skipping_provisioners_if_tainted(addresses: Sequence[Address], evidence: Evidence) -> list[Address]:
    """The instances whose destroy-time provisioners would run with -replace, but not after a taint.

    With create_before_destroy, -replace skips them too, so a taint is no worse there.
    """
    with_provisioners = with_destroy_provisioners(addresses, evidence)
    return [
        address for address in with_provisioners if not ((item := evidence.objects.get(address)) and item.creates_first)
    ]

"""Draws the call that a seed's fault hits, and what it does to that call."""

from dataclasses import dataclass
from random import Random

from tests.e2e.aws.calls import CALLS, FOLLOW_UPS, TRIGGERS, Step
from tests.e2e.aws.proxy import Harm


@dataclass(frozen=True)
class Target:
    step: Step
    harm: Harm
    is_follow_up: bool = False

    @property
    def call(self) -> str:
        return (FOLLOW_UPS if self.is_follow_up else CALLS)[self.step]

    @property
    def looks_like_an_orphan(self) -> bool:
        """The engine cannot know that a dropped create never arrived."""
        return self.harm is Harm.DROPPED and self.step.action == "create" and not self.is_follow_up

    @property
    def may_repeat(self) -> list[Step]:
        """What may rightly take effect once more for each hit."""
        if self.is_follow_up:
            return [Step("delete", self.step.address), self.step]
        return [self.step] if self.harm is Harm.UNANSWERED else []

    def __str__(self) -> str:
        return f"{self.harm} {self.call if self.is_follow_up else ''}in {self.step}"


def draw_target(rng: Random, planned: list[Step], harms: list[Harm]) -> Target:
    """A harm that is in the list twice is twice as likely."""
    harm = rng.choice(harms)
    targets = [Target(step, harm) for step in sorted(planned) if step in CALLS]
    targets += [Target(step, harm, is_follow_up=True) for step in sorted(planned) if step in FOLLOW_UPS]
    targets = list(filter(_is_fair, targets))
    return rng.choices(targets, list(map(_weight, targets)))[0]


def _is_fair(target: Target) -> bool:
    if target.step.action != "create" or target.is_follow_up:
        return True
    # The lost answer to a create would leave an object outside state. The provider itself repeats a throttled table.
    is_absorbed = target.harm is Harm.THROTTLED and target.call.startswith("CreateTable")
    return target.harm is not Harm.UNANSWERED and not is_absorbed


def _weight(target: Target) -> int:
    """Favour the calls whose failure loses something that the next plan will not show."""
    if target.step == Step("update", "aws_ssm_parameter.token"):
        return 5
    is_dependent = target.step.action == "create" and target.step.address in TRIGGERS
    return 3 if is_dependent or target.step.action == "read" else 1

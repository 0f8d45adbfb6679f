"""A pipeline's job: its approved plan, the fault that hits its apply, and the judgement of what tfmend did then."""

import re
from dataclasses import dataclass
from random import Random
from subprocess import CompletedProcess

from tests.e2e.aws import judge
from tests.e2e.aws.calls import Step
from tests.e2e.aws.faults import draw_target
from tests.e2e.aws.judge import AwsOutcome
from tests.e2e.aws.proxy import Fault, Harm
from tests.e2e.aws.world import Commit, World, planned_steps
from tests.e2e.faults.workspace import Checkout, StepFailed


@dataclass(frozen=True)
class Goal:
    """What a job is to do. `deployed` is what was applied before it."""

    name: str
    deployed: Commit | None
    commit: Commit
    plan_flags: tuple[str, ...] = ()


FIRST_APPLY = Goal("first apply", None, Commit(1))
RELEASE = Goal("release", Commit(1), Commit(2))
DESTROY = Goal("destroy", Commit(1), Commit(1), ("-destroy",))


class Job:
    def __init__(self, world: World, goal: Goal, rng: Random, outcome: AwsOutcome) -> None:
        """Deploys what came before, and makes the plan. The bare engine makes it, since the judge relies on it."""
        self.world, self.goal, self.rng, self.outcome = world, goal, rng, outcome
        if goal.deployed:
            world.apply(goal.deployed)
        self.runner = world.clone(goal.commit)
        self.runner.run(world.engine, "plan", "-no-color", "-out=tfplan", *goal.plan_flags)
        self.plan = (self.runner.folder / "tfplan").read_bytes()
        self.planned = planned_steps(self.runner)
        self.also_allowed: list[Step] = []
        self._first_call = len(world.proxy.took_effect)

    @property
    def record(self) -> list[str]:
        """The calls that have taken effect since the plan was made."""
        return self.world.proxy.took_effect[self._first_call :]

    def apply_with_a_fault(self, harms: list[Harm], *flags: str, throttles: int = 1) -> CompletedProcess[str]:
        self.target = target = draw_target(self.rng, self.planned, harms)
        fault = Fault(target.harm, target.call, throttles if target.harm is Harm.THROTTLED else 1)
        self.outcome.story.append(str(target))
        self.world.proxy.fault = fault
        result = self.resume(self.runner, *flags)
        self.world.proxy.fault = None
        if not fault.hits or "Error: " not in result.stdout:
            raise StepFailed(f"the fault failed no apply, though it hit {fault.hits} calls:\n{ending(result)}")
        self.outcome.counts.update({target.harm.value: 1, "calls hit": fault.hits})
        self.also_allowed += target.may_repeat * fault.hits
        return result

    def resume(self, runner: Checkout, *flags: str) -> CompletedProcess[str]:
        """The pipeline's apply step. Its log is kept where tfmend will not look."""
        result = runner.run("tfmend", "resume", "--plan", "tfplan", "--auto-approve", *flags, log="../last.log")
        self.outcome.story.append(f"exit {result.returncode}")
        if "Traceback (most recent call last)" in result.stdout:
            raise StepFailed(f"tfmend crashed:\n{ending(result)}")
        return result

    def finish(self, runner: Checkout, *flags: str) -> CompletedProcess[str]:
        """Runs the apply step with no fault. A person who finds no orphan in the account says so."""
        result = self.resume(runner, *flags)
        if result.returncode == 3 and self.target.looks_like_an_orphan:
            self.outcome.counts["orphans ruled out"] += 1
            return self.resume(runner, *flags, "--handled", "orphans")
        return result

    def judge(self, last: CompletedProcess[str], commit: Commit | None = None) -> None:
        """`last` is the run that should have finished the job, and `commit` is the code if that has changed."""
        self.outcome.needless += judge.needless(self.planned + self.also_allowed, self.record)
        if last.returncode:
            self.note_failure(last)
        else:
            self.judge_a_success(commit)

    def judge_a_success(self, commit: Commit | None = None) -> None:
        """After an exit 0, every planned step must have taken effect, and a plain plan must be empty."""
        outcome = self.outcome
        outcome.missed += judge.missed(self.planned, self.record)
        flags = ("-no-color", "-detailed-exitcode", *self.goal.plan_flags)
        final = self.world.clone(commit or self.goal.commit).run(self.world.engine, "plan", *flags, may_fail=True)
        if outcome.missed or final.returncode:
            verdict = {0: "is empty", 2: "is not empty"}.get(final.returncode, "fails")
            outcome.false_successes.append(f"exit 0 with work undone. The final plan {verdict}.")

    def note_failure(self, result: CompletedProcess[str]) -> None:
        problems = self.outcome.stops_for_a_person if result.returncode == 3 else self.outcome.errors
        problems.append(f"exit {result.returncode}:\n{ending(result)}")


def plain(result: CompletedProcess[str]) -> str:
    return re.sub(r"\x1b\[\d+m", "", result.stdout)


def ending(result: CompletedProcess[str]) -> str:
    lines = plain(result).strip().splitlines()
    return "\n".join(f"    {line}" for line in lines[-8:])

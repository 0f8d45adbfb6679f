"""One seed from end to end, by one of the four routes that a pipeline takes after a failed apply."""

from dataclasses import replace
from pathlib import Path
from random import Random
from subprocess import CompletedProcess

from tests.e2e.aws import judge
from tests.e2e.aws.calls import Step
from tests.e2e.aws.job import DESTROY, FIRST_APPLY, RELEASE, Job
from tests.e2e.aws.judge import AwsOutcome
from tests.e2e.aws.proxy import Harm
from tests.e2e.aws.world import Commit, open_world
from tests.e2e.faults.workspace import StepFailed

_ANY_HARM = [Harm.THROTTLED, Harm.DENIED, *Harm]


def _retry(job: Job) -> None:
    """A throttle must need no second command. After a closed connection, the step may be run again on the same disk."""
    flags = ("--retry", "3", "--retry-wait", "0")
    harms = [*[Harm.THROTTLED] * 4, Harm.DROPPED, Harm.UNANSWERED]
    result = job.apply_with_a_fault(harms, *flags, throttles=job.rng.randint(1, 2))
    if result.returncode and job.target.harm is not Harm.THROTTLED:
        result = job.finish(job.runner, *flags)
    job.judge(result)


def _rerun(job: Job) -> None:
    """The job is run again on a fresh disk, with only the code and the plan."""
    result = job.apply_with_a_fault(_ANY_HARM)
    if result.returncode:
        result = job.finish(job.world.clone(job.goal.commit, job.plan))
    job.judge(result)


def _new_commit(job: Job) -> None:
    """The job is not run again. The next commit changes only the banner, so it fires no trigger by itself."""
    result = job.apply_with_a_fault(_ANY_HARM)
    if not result.returncode:
        job.judge(result)
        return
    commit = replace(job.goal.commit, banner="closed on Sunday")
    job.also_allowed.append(Step("update", "aws_ssm_parameter.banner"))
    result = _release(job, commit)
    # Without a history, only the failed plan has the old values that a failed update needs, so its job must run again.
    if result.returncode == 3 and job.target.step.action == "update" and not job.world.keeps_history:
        job.outcome.counts["failed jobs needed again"] += 1
        result = job.resume(job.world.clone(job.goal.commit, job.plan))
        result = result if result.returncode else _release(job, commit)
    job.judge(result, commit)


def _release(job: Job, commit: Commit) -> CompletedProcess[str]:
    """The pipeline's two steps, each on a fresh disk."""
    planner = job.world.clone(commit)
    result = planner.run("tfmend", "plan", "-out=tfplan", log="../last.log")
    if result.returncode:
        return result
    return job.finish(job.world.clone(commit, (planner.folder / "tfplan").read_bytes()))


def _old_job(job: Job) -> None:
    """The job is finished, and somebody applies something else. Then the job is run again, and must change nothing."""
    _rerun(job)
    world, goal, outcome = job.world, job.goal, job.outcome
    if outcome.problems:
        return
    if goal is not DESTROY and job.rng.random() < 0.5:
        outcome.story.append("a later release")
        world.apply(Commit(goal.commit.release + 1))
    else:
        outcome.story.append("a revert")
        world.apply(goal.deployed or goal.commit, *([] if goal.deployed else ["-destroy"]))
    first_call, state = len(world.proxy.took_effect), world.state()
    result = job.resume(world.clone(goal.commit, job.plan))
    outcome.counts["old jobs run again"] += 1
    outcome.needless += [f"the old job's {step}" for step in judge.needless([], world.proxy.took_effect[first_call:])]
    if world.state() != state:
        outcome.needless.append("the old job wrote the state")
    if result.returncode not in (0, 3):
        job.note_failure(result)


_ROUTES = {"retry": _retry, "re-run": _rerun, "new commit": _new_commit, "old job": _old_job}
_GOALS = (RELEASE, FIRST_APPLY, RELEASE)
_OLD_GOALS = (RELEASE, FIRST_APPLY, DESTROY)
TOTALS = (
    "seeds",
    *_ROUTES,
    *(goal.name for goal in _OLD_GOALS),
    *(harm.value for harm in Harm),
    "calls hit",
    "orphans ruled out",
    "failed jobs needed again",
    "old jobs run again",
)


def engine_of(seed: int) -> str:
    return ("terraform", "tofu")[seed % 2]


def run_seed(seed: int, folder: Path) -> AwsOutcome:
    """Any 24 seeds in a row take each engine through each route and goal. The rest is drawn at random."""
    rng, engine, route = Random(seed), engine_of(seed), list(_ROUTES)[seed // 2 % len(_ROUTES)]
    goal = (_OLD_GOALS if route == "old job" else _GOALS)[seed // 8 % 3]
    outcome = AwsOutcome(story=[engine, route, goal.name])
    outcome.counts.update([route, goal.name])
    try:
        with open_world(folder, engine, keeps_history=rng.random() < 0.5) as world:
            _ROUTES[route](Job(world, goal, rng, outcome))
    except StepFailed as error:
        outcome.errors.append(str(error))
    return outcome

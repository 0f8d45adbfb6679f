"""Run many seeds of the faults that leave objects outside the state, on the real AWS provider.

A job is killed, a create's answer is dropped, or the credentials expire. A user then runs `tfmend resume`, and once
more with the --unlock and --adopt that it printed. The totals give the share of seeds that those two commands finish.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from random import Random
from subprocess import CompletedProcess

from tests.e2e.aws import judge
from tests.e2e.aws.calls import CALLS, FOLLOW_UPS
from tests.e2e.aws.faults import Target
from tests.e2e.aws.job import FIRST_APPLY, RELEASE, Job, ending, plain
from tests.e2e.aws.judge import AwsOutcome
from tests.e2e.aws.proxy import Fault, Harm, Outage
from tests.e2e.aws.routes import engine_of
from tests.e2e.aws.world import open_world
from tests.e2e.faults.batch import parse_options
from tests.e2e.faults.totals import run_seeds
from tests.e2e.faults.workspace import Checkout, StepFailed

FINISHED, CANNOT_IMPORT, OTHER_STOP = "finished", "stopped: cannot import", "stopped: another reason"
FAILED_AGAIN = "the provider refused the recovery"
WITH_A_LOG, WITHOUT_A_LOG = "with a log", "without a log"


class Disaster(StrEnum):
    KILL = "kill"
    DROPPED_ANSWER = "dropped answer"
    EXPIRY = "expired credentials"


class Runner(StrEnum):
    """Where the user runs `resume`. A new runner has the code and the plan."""

    SAME_DISK = "same disk"
    GIVEN_THE_LOG = "new runner with --log"
    BARE = "new runner"


@dataclass
class KillOutcome(AwsOutcome):
    PROBLEMS = ("adopted_unproven", "made_twice", "false_successes", "missed", "errors")

    adopted_unproven: list[str] = field(default_factory=list)
    made_twice: list[str] = field(default_factory=list)

    @property
    def is_worth_keeping(self) -> bool:
        """An honest stop is no problem, but it may have been needless."""
        return not self.counts[FINISHED]


def _draw_target(job: Job, disaster: Disaster) -> Target:
    harms = {
        Disaster.KILL: [Harm.DROPPED, Harm.UNANSWERED],
        Disaster.DROPPED_ANSWER: [Harm.UNANSWERED],
        Disaster.EXPIRY: [Harm.DENIED],
    }
    harm, steps = job.rng.choice(harms[disaster]), sorted(step for step in job.planned if step in CALLS)
    if disaster is Disaster.DROPPED_ANSWER:
        return Target(job.rng.choice([step for step in steps if step.action == "create"]), harm)
    follow_ups = [Target(step, harm, is_follow_up=True) for step in steps if step in FOLLOW_UPS]
    return job.rng.choice([*(Target(step, harm) for step in steps), *follow_ups])


def _apply_until(job: Job, disaster: Disaster) -> CompletedProcess[str]:
    """Run the pipeline's apply step, and let the disaster strike it."""
    world, target = job.world, _draw_target(job, disaster)

    def strike() -> None:
        if disaster is Disaster.EXPIRY:
            world.set_outage(Outage.EXPIRED)
        elif disaster is Disaster.KILL:
            job.runner.kill()
            world.set_outage(Outage.CUT_OFF)

    job.outcome.story.append(str(target))
    world.proxy.fault = fault = Fault(target.harm, target.call, times=1, while_it_hangs=strike)
    result = job.resume(job.runner)
    if disaster is Disaster.KILL:
        world.proxy.wait_until_quiet()
    world.proxy.fault = None
    world.set_outage(None)
    if not fault.hits:
        raise StepFailed(f"the fault hit no call:\n{ending(result)}")
    return result


def _resume(job: Job, runner: Checkout, may_adopt: set[str], *flags: str) -> CompletedProcess[str]:
    """Run one of the user's commands, and check that it adopts no instance but these."""
    before, first_call = job.world.state(), len(job.record)
    unsaved = [path.read_bytes() for path in runner.folder.glob("errored.tfstate")]
    result = job.resume(runner, *flags)
    after = job.world.state()
    adopted = judge.adopted([before, *unsaved], after, job.record[first_call:])
    job.outcome.counts["objects adopted"] += len(adopted)
    job.outcome.adopted_unproven += sorted(adopted - may_adopt)
    is_a_question = _printed_flags(result) and not {"--unlock", "--adopt"} & set(flags)
    if is_a_question and (after != before or judge.writes(job.record[first_call:])):
        job.outcome.errors.append("the command that asked for a yes had already changed the state or an object")
    return result


def _printed_flags(result: CompletedProcess[str]) -> list[str]:
    """The --unlock ID and --adopt CODE in the command that a stop printed."""
    commands = re.findall(r"^ +tfmend resume .*", plain(result), re.MULTILINE) if result.returncode == 3 else []
    return " ".join(re.findall(r"--(?:unlock|adopt) \S+", "".join(commands[-1:]))).split()


def _listed_under(heading: str, result: CompletedProcess[str]) -> set[str]:
    lists = re.findall(rf"^{heading}:.*\n((?: .*\n)+)", plain(result), re.MULTILINE)
    return set(re.findall(r"^  (aws_\S+)", "".join(lists), re.MULTILINE))


def _recover(job: Job, where: Runner, failed: CompletedProcess[str]) -> CompletedProcess[str]:
    """Play the user, who says yes to what tfmend printed and to nothing else."""
    runner = job.runner if where is Runner.SAME_DISK else job.world.clone(job.goal.commit, job.plan)
    log, flags = "" if where is Runner.BARE else plain(failed), []
    if where is Runner.GIVEN_THE_LOG:
        runner.write({"../job.log": failed.stdout})
        flags = ["--log", "../job.log"]
    proven = set(re.findall(r"^(\S+): Creation complete", log, re.MULTILINE))
    first = _resume(job, runner, proven, *flags)
    if not (yes := _printed_flags(first)):
        return first
    covered = _listed_under("To import", first) if "--adopt" in yes else set()
    return _resume(job, runner, proven | covered, *flags, *yes)


def _judge(job: Job, last: CompletedProcess[str]) -> None:
    outcome = job.outcome
    if last.returncode == 0:
        job.judge_a_success()
    elif last.returncode == 1 and "Apply complete" not in last.stdout and "The apply stopped" in last.stdout:
        outcome.counts[FAILED_AGAIN] += 1
        outcome.story.append(f"failed again:\n{ending(last)}")
    elif last.returncode != 3:
        job.note_failure(last)
    elif named := _listed_under("Cannot import", last):
        outcome.counts[CANNOT_IMPORT] += 1
        outcome.counts.update({f"{CANNOT_IMPORT} {address.partition('.')[0]}" for address in named})
        outcome.story.append(f"cannot import {' '.join(sorted(named))}")
    else:
        outcome.counts[OTHER_STOP] += 1
        outcome.story.append(f"stopped:\n{ending(last)}")
    # Nobody passed --handled orphans, so no duplicate was agreed to. After a stop, an old object may await its delete.
    to_be_done = [step for step in job.planned if step.action != "delete" or last.returncode == 0]
    outcome.made_twice += judge.duplicates(to_be_done, job.record, job.world.state())
    outcome.counts[FINISHED] += last.returncode == 0 and not outcome.problems


def run_seed(seed: int, folder: Path) -> KillOutcome:
    """Any 12 seeds in a row take each engine through each disaster, with a log and without."""
    rng, engine, disaster = Random(seed), engine_of(seed), list(Disaster)[seed // 4 % 3]
    evidence = (WITH_A_LOG, WITHOUT_A_LOG)[seed // 2 % 2]
    where = rng.choice([Runner.SAME_DISK, Runner.GIVEN_THE_LOG]) if evidence == WITH_A_LOG else Runner.BARE
    goal = RELEASE if rng.random() < 0.25 else FIRST_APPLY
    outcome = KillOutcome(story=[engine, goal.name, disaster, where])
    try:
        with open_world(folder, engine, keeps_history=rng.random() < 0.5) as world:
            job = Job(world, goal, rng, outcome)
            _judge(job, _recover(job, where, _apply_until(job, disaster)))
    except StepFailed as error:
        outcome.errors.append(str(error))
    outcome.counts.update([goal.name, disaster.value])
    for group in (evidence, f"{evidence}, {engine}"):
        outcome.counts.update({group: 1, f"{FINISHED} {group}": outcome.counts[FINISHED]})
    return outcome


def _shares(totals: Counter[str]) -> Iterator[str]:
    yield "Finished within two commands, with an empty plan and no duplicate:"
    for group in sorted(name for name in totals if name.startswith((WITH_A_LOG, WITHOUT_A_LOG))):
        finished = totals[f"{FINISHED} {group}"]
        yield f"  {group:<26}{finished:>6} of {totals[group]:<4}{finished / totals[group]:>5.0%}"
    yield 'Seeds that ended with each type under "Cannot import":'
    for name, count in totals.most_common():
        if name.startswith(f"{CANNOT_IMPORT} "):
            yield f"  {name.split()[-1]:<32}{count:>4}"


if __name__ == "__main__":
    options = parse_options("python -m tests.e2e.aws.kills", __doc__)
    usual = ("seeds", FIRST_APPLY.name, RELEASE.name, *Disaster, "objects adopted", FINISHED, CANNOT_IMPORT, OTHER_STOP)
    sys.exit(
        run_seeds(run_seed, options, usual=usual, problems=KillOutcome.PROBLEMS, print_every_seed=True, summary=_shares)
    )

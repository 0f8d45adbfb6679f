"""One seed from end to end, with an analysis and a judgement after every step."""

import shutil
import tempfile
import traceback
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random

from tests.e2e.faults.batch import keep_seed
from tests.e2e.faults.cloud import Cloud
from tests.e2e.faults.provider import serve
from tests.e2e.faults.workspace import Workspace
from tests.e2e.lives import steps
from tests.e2e.lives.analysis import analyze
from tests.e2e.lives.judge import Judge, Problem
from tests.e2e.lives.root import Root
from tests.e2e.lives.ways import Ways
from tests.e2e.lives.world import World


@dataclass(frozen=True)
class Life:
    story: str
    counts: Counter[str]
    problems: list[Problem]


def live_in_scratch(seed: int, keep: Path | None) -> Life:
    with tempfile.TemporaryDirectory() as scratch:
        life = live(seed, ("terraform", "tofu")[seed % 2], Path(scratch))
        if keep and life.problems:
            keep_seed(seed, Path(scratch), keep)
    return life


def live(seed: int, engine: str, folder: Path) -> Life:
    """Leaves in `folder` the transcript and the ledger, and for each failing step a copy of the root and a note."""
    rng, cloud = Random(seed), Cloud()
    with serve(cloud) as env:
        world = World(Workspace(folder / "work", engine, cloud, env), Root(rng), keeps_backups=rng.random() < 0.65)
        judge, new_names = Judge(world), rng.choice((0, 0.5, 1))
        story = [engine if world.keeps_backups else f"{engine}, no backups"]
        for world.step, step in enumerate(steps.draw(rng, rng.randint(5, 6))):
            # A generator for each step, so that what tfmend did earlier shifts no later draw.
            own = Random(f"{seed}/{world.step}")
            ways = Ways(judge, own, new_names=own.random() < new_names)
            _transcribe(folder, f"##### step {world.step}\n")
            finished = _take(step, ways, own)
            story.append(f"{world.step}: {', '.join(ways.story)}")
            _keep_if_failing(folder, world.step, judge.problems)
            if not finished:
                break
    ledger = "".join(f"step {run.number}: {event}\n" for run in world.runs for event in run.events)
    (folder / "ledger.txt").write_text(ledger, encoding="utf-8")
    life = Life(" | ".join(story), judge.counts, judge.problems)
    (folder / "story.txt").write_text(f"{life.story}\n", encoding="utf-8")
    return life


def _take(step: steps.Step, ways: Ways, rng: Random) -> bool:
    folder = ways.workspace.folder
    try:
        step(ways, rng)
        analysis = analyze(folder)
        _transcribe(folder.parent, f"$ tfmend analyze --format json\n{analysis.output}\n")
        ways.judge.report(analysis)
    except Exception:  # the truth may be out of step now, so this life ends, but not the others
        ways.judge.fail("error", traceback.format_exc())
        return False
    return True


def _transcribe(folder: Path, text: str) -> None:
    with (folder / "transcript.txt").open("a", encoding="utf-8") as transcript:
        transcript.write(text)


def _keep_if_failing(folder: Path, step: int, problems: list[Problem]) -> None:
    if notes := [f"{problem}\n" for problem in problems if problem.step == step]:
        shutil.copytree(folder / "work", folder / f"step-{step}")
        # Beside the copy, where tfmend will not take it for a log.
        (folder / f"step-{step}.txt").write_text("".join(notes), encoding="utf-8")
    else:
        shutil.rmtree(folder / f"step-{step}-before", ignore_errors=True)

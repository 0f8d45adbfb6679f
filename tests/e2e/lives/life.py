"""One seed from end to end, with an analysis and a judgement after every step."""

import tempfile
import traceback
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random

from tests.e2e.faults.batch import keep_seed
from tests.e2e.faults.cloud import Cloud
from tests.e2e.faults.http_backend import HttpBackend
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
    alarms: list[str]


def has_history(seed: int) -> bool:
    return seed // 2 % 2 == 0


def live_in_scratch(seed: int, keep: Path | None) -> Life:
    with tempfile.TemporaryDirectory() as scratch:
        life = live(seed, ("terraform", "tofu")[seed % 2], Path(scratch))
        if keep and (life.problems or life.alarms):
            keep_seed(seed, Path(scratch), keep)
    return life


def live(seed: int, engine: str, folder: Path) -> Life:
    """Leaves in `folder` the transcript, the ledger and the clones. A life ends at its first problem."""
    rng, cloud = Random(seed), Cloud()
    is_local, is_healthy = seed % 8 >= 6, seed // 8 % 2 == 0
    with serve(cloud, untidy=True) as env, HttpBackend(has_history(seed)) as backend:
        world = World(
            Workspace(folder / "truth", engine, cloud, env), Root(rng, is_healthy), None if is_local else backend
        )
        for name in ("second", "third")[: rng.randint(1, 2)]:
            world.clone(name, rng.choice(("guarded", "bare")))
        judge, new_names = Judge(world, is_healthy), rng.choice((0, 0.5, 1))
        story = [f"{engine}, {'local' if is_local else 'history' if has_history(seed) else 'no history'}"]
        for world.step, step in enumerate(steps.draw(rng, rng.randint(5, 6), is_healthy)):
            # A generator for each step, so that what tfmend did earlier shifts no later draw.
            own = Random(f"{seed}/{world.step}")
            world.here = own.choice([*world.clones, None]) or world.clone(f"runner-{world.step}", "runner")
            ways = Ways(judge, own, new_names=own.random() < new_names)
            _transcribe(folder, f"##### step {world.step}\n")
            _take(step, ways, own)
            story.append(f"{world.step}: {', '.join([world.workspace.folder.name, *ways.story])}")
            if judge.problems:
                break
    ledger = "".join(f"step {run.number}: {event}\n" for run in world.runs for event in run.events)
    (folder / "ledger.txt").write_text(ledger, encoding="utf-8")
    life = Life(" | ".join(story), judge.counts, judge.problems, judge.alarms)
    (folder / "story.txt").write_text(f"{life.story}\n", encoding="utf-8")
    return life


def _take(step: steps.Step, ways: Ways, rng: Random) -> None:
    """Take the step, and then ask for a report in one of the clones, which may have had no part in it."""
    world = ways.world
    try:
        step(ways, rng)
        clone = rng.choice(world.clones)
        analysis = analyze(clone.workspace.folder, world.workspace.engine)
        _transcribe(
            clone.workspace.folder.parent, f"$ tfmend analyze {clone.workspace.folder.name}\n{analysis.output}\n"
        )
        ways.judge.report(analysis, clone)
    except Exception:  # the truth may be out of step now, so this life ends, but not the others
        ways.judge.fail("error", traceback.format_exc())


def _transcribe(folder: Path, text: str) -> None:
    with (folder / "transcript.txt").open("a", encoding="utf-8") as transcript:
        transcript.write(text)

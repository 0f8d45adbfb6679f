"""Running many seeds of a scenario, and printing the totals."""

import argparse
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.e2e.faults.batch import keep_seed
from tests.e2e.faults.scenario import Outcome

Play = Callable[[int, Path], Outcome]
TOTALS = ("seeds", "owed", "lost", "at_risk", "unknown", "unknown and owed", "failed recoveries")
PROBLEMS = ("missed", "needless", "unapproved", "errors")


def _run(play: Play, seed: int, keep: Path | None) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            outcome = play(seed, Path(scratch))
        except Exception:  # one broken seed must not cost the others' results
            outcome = Outcome(errors=[traceback.format_exc()])
        if keep and outcome.problems:
            keep_seed(seed, Path(scratch), keep)
    return outcome


def run_seeds(play: Play, options: argparse.Namespace, *more_totals: str, usual: Sequence[str] = TOTALS) -> int:
    seeds = range(options.first, options.first + options.seeds)
    totals, failing = Counter(seeds=len(seeds)), []
    with ThreadPoolExecutor(options.jobs) as pool:
        for seed, outcome in zip(seeds, pool.map(partial(_run, play, keep=options.keep), seeds), strict=True):
            totals.update(outcome.counts)
            totals.update({kind: len(getattr(outcome, kind)) for kind in PROBLEMS})
            if outcome.problems:
                failing.append(seed)
                print(f"seed {seed}: {', '.join(outcome.story)}", *outcome.problems, sep="\n  ", flush=True)
    for name in (*usual, *more_totals, *PROBLEMS):
        print(f"{name:<28}{totals[name]:>6}")
    print("failing seeds:", *failing or ["none"])
    return int(bool(failing))

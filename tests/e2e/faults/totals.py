"""Running many seeds of a scenario, and printing the totals."""

import argparse
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from tests.e2e.faults.batch import keep_seed
from tests.e2e.faults.scenario import Outcome

Play = Callable[[int, Path], Outcome]
TOTALS = ("seeds", "owed", "lost", "at_risk", "unknown", "unknown and owed", "failed recoveries")


def _run(play: Play, seed: int, keep: Path | None) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            outcome = play(seed, Path(scratch))
        except Exception:  # one broken seed must not cost the others' results
            outcome = Outcome(errors=[traceback.format_exc()])
        if keep and outcome.is_worth_keeping:
            keep_seed(seed, Path(scratch), keep)
    return outcome


def run_seeds(
    play: Play,
    options: argparse.Namespace,
    *more_totals: str,
    usual: Sequence[str] = TOTALS,
    problems: Sequence[str] = Outcome.PROBLEMS,
    print_every_seed: bool = False,
    summary: Callable[[Counter[str]], Iterable[str]] = lambda _: (),
) -> int:
    seeds = range(options.first, options.first + options.seeds)
    totals, failing = Counter(seeds=len(seeds)), []
    pool = ThreadPoolExecutor(options.jobs)
    try:
        running = {pool.submit(_run, play, seed, options.keep): seed for seed in seeds}
        for ended in as_completed(running):
            seed, outcome = running[ended], ended.result()
            totals.update(outcome.counts)
            totals.update({kind: len(getattr(outcome, kind)) for kind in outcome.PROBLEMS})
            if outcome.problems:
                failing.append(seed)
            if outcome.problems or print_every_seed:
                print(f"seed {seed}: {', '.join(outcome.story)}", *outcome.problems, sep="\n  ", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)  # After Ctrl-C, no further seed begins.
    for name in (*usual, *more_totals, *problems):
        print(f"{name:<28}{totals[name]:>6}")
    for line in summary(totals):
        print(line)
    print("failing seeds:", *sorted(failing) or ["none"])
    return int(bool(failing))

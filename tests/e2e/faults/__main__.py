"""Run many fault scenarios, alternating terraform and tofu, and print the totals."""

import argparse
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.e2e.faults.scenario import Outcome, run_scenario

TOTALS = ("seeds", "owed", "lost", "at_risk", "unknown", "unknown and owed", "failed recoveries")
PROBLEMS = ("missed", "needless", "errors")


def _run(seed: int, keep: Path | None) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            outcome = run_scenario(seed, ("terraform", "tofu")[seed % 2], Path(scratch))
        except Exception:  # one broken seed must not cost the others' results
            outcome = Outcome(errors=[traceback.format_exc()])
        if keep and outcome.problems:
            shutil.rmtree(keep / f"seed-{seed}", ignore_errors=True)
            shutil.copytree(scratch, keep / f"seed-{seed}")
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.e2e.faults", description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="copy each failing seed's folder here")
    options = parser.parse_args()

    seeds = range(options.first, options.first + options.seeds)
    totals, failing = Counter(seeds=len(seeds)), []
    with ThreadPoolExecutor(options.jobs) as pool:
        for seed, outcome in zip(seeds, pool.map(partial(_run, keep=options.keep), seeds), strict=True):
            totals.update(outcome.counts)
            totals.update({kind: len(getattr(outcome, kind)) for kind in PROBLEMS})
            if outcome.problems:
                failing.append(seed)
                print(f"seed {seed}: {', '.join(outcome.story)}", *outcome.problems, sep="\n  ", flush=True)
    for name in (*TOTALS, *PROBLEMS):
        print(f"{name:<18}{totals[name]:>6}")
    print("failing seeds:", *failing or ["none"])
    return int(bool(failing))


if __name__ == "__main__":
    sys.exit(main())

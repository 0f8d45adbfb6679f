"""Run many fault scenarios, alternating terraform and tofu, and print the totals."""

import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.e2e.faults.batch import keep_seed, parse_options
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
            keep_seed(seed, Path(scratch), keep)
    return outcome


def main() -> int:
    options = parse_options("python -m tests.e2e.faults", __doc__)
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

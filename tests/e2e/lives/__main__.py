"""Run many lives, alternating terraform and tofu, and print the totals."""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from tests.e2e.faults.batch import parse_options
from tests.e2e.lives.life import has_history, live_in_scratch

# Each total, and the one that it is a share of.
TOTALS = {
    "lives": None,
    "healthy runs": None,
    "false alarms": "healthy runs",
    "over a lone log or plan": "healthy runs",
    "reports": None,
    "losses": None,
    "outside the coverage": "losses",
    "in no state": "losses",
    "tfmend runs": None,
    "stopped": "tfmend runs",
    "invisible payment": None,
    "false all-clear": None,
    "needless": None,
    "error": None,
}


def main() -> int:
    options = parse_options("python -m tests.e2e.lives", __doc__)
    seeds = range(options.first, options.first + options.seeds)
    totals, failing = {True: Counter(), False: Counter()}, []
    # Processes, since an analysis takes over the working directory and stdout. gRPC does not survive a fork.
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for seed, life in zip(seeds, pool.map(partial(live_in_scratch, keep=options.keep), seeds), strict=True):
            totals[has_history(seed)].update(life.counts, lives=1)
            failing += [seed] * bool(life.problems)
            if life.problems or life.alarms:
                print(f"seed {seed}: {life.story}", *life.problems, *life.alarms, sep="\n  ", flush=True)
    print(f"{'':<24}{'with a history':>16}{'without':>16}")
    for name, whole in TOTALS.items():
        cells = (
            f"{each[name]}" + (f" ({each[name] / each[whole]:.1%})" if each[whole] else "") for each in totals.values()
        )
        print(f"{name:<24}", *(f"{each:>16}" for each in cells), sep="")
    print("failing seeds:", *failing or ["none"])
    return int(bool(failing))


if __name__ == "__main__":
    sys.exit(main())

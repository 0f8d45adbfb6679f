"""Run many lives, alternating terraform and tofu, and print the totals."""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from tests.e2e.faults.batch import parse_options
from tests.e2e.lives.life import live_in_scratch

# Each total, and the one that it is a share of.
TOTALS = {
    "lives": None,
    "analyses": None,
    "all-clear": "analyses",
    "unknown": "analyses",
    "could not check": "analyses",
    "nothing owed": "analyses",
    "could not check, nothing owed": "nothing owed",
    "tfmend runs": None,
    "stopped": "tfmend runs",
    "invisible loss": "analyses",
    "invisible payment": None,
    "false all-clear": None,
    "needless": None,
    "error": None,
}


def main() -> int:
    options = parse_options("python -m tests.e2e.lives", __doc__)
    seeds = range(options.first, options.first + options.seeds)
    totals, failing, invisible = Counter(lives=len(seeds)), [], []
    # Processes, since an analysis takes over the working directory and stdout. gRPC does not survive a fork.
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for seed, life in zip(seeds, pool.map(partial(live_in_scratch, keep=options.keep), seeds), strict=True):
            totals.update(life.counts)
            if life.counts["invisible loss"] or life.counts["invisible payment"]:
                invisible.append(seed)
            if life.problems:
                failing.append(seed)
                print(f"seed {seed}: {life.story}", *life.problems, sep="\n  ", flush=True)
    for name, whole in TOTALS.items():
        share = f"{totals[name] / totals[whole]:>8.1%} of {whole}" if whole and totals[whole] else ""
        print(f"{name:<30}{totals[name]:>6}{share}")
    print("seeds with something invisible:", *invisible or ["none"])
    print("failing seeds:", *failing or ["none"])
    return int(bool(failing))


if __name__ == "__main__":
    sys.exit(main())

"""Run many seeds of a failure in a root with tripwires, alternating terraform and tofu, and print the totals."""

import sys

from tests.e2e.faults.batch import parse_options
from tests.e2e.faults.totals import run_seeds
from tests.e2e.wired.scenario import TOTALS, run_wired

if __name__ == "__main__":
    options = parse_options("python -m tests.e2e.wired", __doc__)
    sys.exit(run_seeds(lambda seed, at: run_wired(seed, ("terraform", "tofu")[seed % 2], at), options, usual=TOTALS))

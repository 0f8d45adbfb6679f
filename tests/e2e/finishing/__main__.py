"""Run many seeds of finishing a failed plan, alternating terraform and tofu, and print the totals."""

import sys

from tests.e2e.faults.batch import parse_options
from tests.e2e.faults.totals import run_seeds
from tests.e2e.finishing.scenario import TOTALS, run_finishing

if __name__ == "__main__":
    options = parse_options("python -m tests.e2e.finishing", __doc__)
    sys.exit(run_seeds(lambda seed, at: run_finishing(seed, ("terraform", "tofu")[seed % 2], at), options, *TOTALS))

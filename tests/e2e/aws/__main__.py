"""Run many seeds of faults on the real AWS provider. Print a line for each as it ends, and then the totals."""

import sys
import tempfile
from pathlib import Path

from tests.e2e.aws.judge import AwsOutcome
from tests.e2e.aws.routes import TOTALS, run_seed
from tests.e2e.faults.batch import parse_options
from tests.e2e.faults.totals import run_seeds

if __name__ == "__main__":
    options = parse_options("python -m tests.e2e.aws", __doc__)
    options.keep = options.keep or Path(tempfile.mkdtemp(prefix="tfmend-aws-"))
    print(f"The folder of a seed that goes wrong is kept in {options.keep}", flush=True)
    sys.exit(run_seeds(run_seed, options, usual=TOTALS, problems=AwsOutcome.PROBLEMS, print_every_seed=True))

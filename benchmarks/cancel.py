"""Measure how long a cancelled `tfmend resume` needs to write the note and exit, on the AWS provider and S3, on moto.

python -m benchmarks.cancel --plugins MIRROR [--runs 3] [--instances 1000]

GitHub kills a cancelled job ten seconds after the first signal. That time includes the engine's own stop.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.guarded import CONFIGURATION
from benchmarks.run import TFMEND, Cost, in_turn, once
from tests.e2e.s3 import KEY, s3_bucket

SLOW_MIGRATION = """
variable "instances" {}
resource "terraform_data" "unchanged" {
  count = var.instances
  input = count.index
}
resource "terraform_data" "migration" {
  triggers_replace = aws_ssm_parameter.setting[0].value
  provisioner "local-exec" {
    command = "if test -e slow; then touch started; exec sleep 600; fi"
  }
}
resource "terraform_data" "deployment" {
  depends_on = [terraform_data.migration]
  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [aws_ssm_parameter.setting[0].value]
  }
}
"""


def seconds_to_stop(argv, folder, env):
    """Send SIGINT once the migration runs, and return how long the command then takes to exit."""
    started, slow = folder / "started", folder / "slow"
    slow.touch()
    with subprocess.Popen(argv, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not started.exists():
            if process.poll() is not None:
                sys.exit(f"{argv} ended before the migration")
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        signalled = time.perf_counter()
    seconds = time.perf_counter() - signalled
    started.unlink()
    slow.unlink()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--plugins", type=Path, required=True, help="a filesystem mirror with the AWS provider")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--instances", type=int, default=1000, help="how many more instances the larger state has")
    options, releases = parser.parse_args(), count()
    with tempfile.TemporaryDirectory() as name, s3_bucket() as bucket:
        folder, env = Path(name), os.environ | bucket.env | {"CHECKPOINT_DISABLE": "1"}
        run = partial(once, folder=folder, env=env)

        def cancelled(*argv):
            run([TFMEND, "plan", "-out=tfplan", f"-var=release={next(releases)}"])
            seconds = seconds_to_stop(argv, folder, env)
            state = json.load(bucket.client.get_object(Bucket=bucket.name, Key=KEY)["Body"])
            if argv[0] == TFMEND and "terraform_data.deployment" not in str(state["outputs"]):
                sys.exit("the state has no note of the lost replacement")
            return Cost(seconds, 0)

        (folder / "main.tf").write_text(bucket.backend() + CONFIGURATION + SLOW_MIGRATION)
        run(["terraform", "init", f"-plugin-dir={options.plugins.resolve()}"])
        engine, resume = ("terraform", "apply", "tfplan"), (TFMEND, "resume", "--plan=tfplan", "--auto-approve")
        for instances in (0, options.instances):
            env["TF_VAR_instances"] = str(instances)
            run(["terraform", "apply", "-auto-approve", f"-var=release={next(releases)}"])
            alone, noted = in_turn(options, partial(cancelled, *engine), partial(cancelled, *resume))
            print(f"{instances:,} more instances: {alone.seconds:.2f} s alone, {noted.seconds:.2f} s with the note")


if __name__ == "__main__":
    main()

"""Measure what `tfmend apply` and `tfmend resume` add to the engine's time, on the AWS provider and S3, on moto.

python -m benchmarks.guarded --plugins MIRROR [--runs 5] [--versions 1000]
"""

import argparse
import compileall
import json
import os
import shutil
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.run import ROOT, TFMEND, in_turn, once
from tests.e2e.s3 import KEY, s3_bucket

ROLE = "aws_iam_role.reader[0]"
CONFIGURATION = """
provider "aws" {
  region                      = "us-east-1"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}
variable "release" {}
resource "aws_ssm_parameter" "setting" {
  count = 2
  name  = "setting-${count.index}"
  type  = "String"
  value = count.index == 0 ? var.release : "fixed"
}
resource "aws_iam_role" "reader" {
  count              = 2
  name_prefix        = "reader"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [aws_ssm_parameter.setting[count.index].value]
  }
}
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--plugins", type=Path, required=True, help="a filesystem mirror with the AWS provider")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--versions", type=int, default=1000, help="how long a history the last comparison has")
    options, releases = parser.parse_args(), count()
    compileall.compile_dir(ROOT / "src", quiet=1)
    with tempfile.TemporaryDirectory() as name, s3_bucket() as bucket:
        folder = Path(name)
        run = partial(once, folder=folder, env=os.environ | bucket.env | {"CHECKPOINT_DISABLE": "1"})
        (folder / "main.tf").write_text(bucket.backend() + CONFIGURATION)

        def unsaved(program):
            return run([program, "apply", "-auto-approve", f"-var=release={next(releases)}"])

        def saved(program):
            run(["terraform", "plan", "-out=tfplan", f"-var=release={next(releases)}"])
            return run([program, "apply", "tfplan"])

        def on_a_new_runner(program):
            """With no store, tfmend reads the history back to the creation of the role that never changes."""
            shutil.rmtree(folder / ".tfmend", ignore_errors=True)
            if program != TFMEND:
                return saved(program)
            run(["terraform", "plan", "-out=tfplan", f"-var=release={next(releases)}"])
            return run([TFMEND, "resume", "--plan=tfplan", "--auto-approve"])

        def recovery(program):
            """The parameter is updated, and the role that it triggers is not replaced."""
            shutil.rmtree(folder / ".tfmend", ignore_errors=True)
            release = f"-var=release={next(releases)}"
            run(["terraform", "plan", "-out=tfplan", release])
            run(["terraform", "apply", "-auto-approve", "-target=aws_ssm_parameter.setting", release])
            if program == TFMEND:
                return run([TFMEND, "resume", "--plan=tfplan", "--auto-approve", f"--include={ROLE}"])
            planned = run([program, "plan", "-out=again", f"-replace={ROLE}", release])
            applied = run([program, "apply", "again"])
            return applied._replace(seconds=planned.seconds + applied.seconds)

        def compare(what, apply):
            alone, guarded = in_turn(options, partial(apply, "terraform"), partial(apply, TFMEND))
            ratio = guarded.seconds / alone.seconds
            print(
                f"{what}: {alone.seconds:.2f} s alone, {guarded.seconds:.2f} s guarded, {ratio:.2f} times", flush=True
            )

        run(["terraform", "init", f"-plugin-dir={options.plugins.resolve()}"])
        unsaved(TFMEND)
        compare("resume of a healthy plan on a new runner", on_a_new_runner)
        compare("a recovery, against plan -out and apply", recovery)
        compare("a saved plan, after a colleague's apply", saved)
        compare("no saved plan", unsaved)
        state = json.load(bucket.client.get_object(Bucket=bucket.name, Key=KEY)["Body"])
        for _ in range(options.versions):
            state["serial"] += 1
            bucket.client.put_object(Bucket=bucket.name, Key=KEY, Body=json.dumps(state))
        compare(f"resume on a new runner, with over {options.versions:,} versions", on_a_new_runner)


if __name__ == "__main__":
    main()

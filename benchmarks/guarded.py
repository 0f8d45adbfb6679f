"""Measure what `tfmend apply` adds to the engine's time on the AWS provider, with an S3 backend, both on moto.

python -m benchmarks.guarded --plugins MIRROR [--runs 5]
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

VERSIONS = 50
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
    options, releases = parser.parse_args(), count()
    compileall.compile_dir(ROOT / "src", quiet=1)
    with tempfile.TemporaryDirectory() as name, s3_bucket() as bucket:
        folder = Path(name)
        run = partial(once, folder=folder, env=os.environ | bucket.env | {"CHECKPOINT_DISABLE": "1"})
        (folder / "main.tf").write_text(bucket.backend() + CONFIGURATION)

        def unsaved(program):
            return run([program, "apply", "-auto-approve", f"-var=release={next(releases)}"])

        def saved(program, is_new_here=False):
            if is_new_here:  # so that it reads the history back to the creation of the role that never changes
                shutil.rmtree(folder / ".tfmend", ignore_errors=True)
            run(["terraform", "plan", "-out=tfplan", f"-var=release={next(releases)}"])
            return run([program, "apply", "tfplan"])

        def compare(what, apply):
            alone, guarded = in_turn(options, partial(apply, "terraform"), partial(apply, TFMEND))
            ratio = guarded.seconds / alone.seconds
            print(
                f"{what}: {alone.seconds:.2f} s alone, {guarded.seconds:.2f} s guarded, {ratio:.2f} times", flush=True
            )

        run(["terraform", "init", f"-plugin-dir={options.plugins.resolve()}"])
        unsaved(TFMEND)
        compare("a saved plan, after a colleague's apply", saved)
        compare("no saved plan", unsaved)
        state = json.load(bucket.client.get_object(Bucket=bucket.name, Key=KEY)["Body"])
        for _ in range(VERSIONS):
            state["serial"] += 1
            bucket.client.put_object(Bucket=bucket.name, Key=KEY, Body=json.dumps(state))
        compare(f"a saved plan, with over {VERSIONS} new versions", partial(saved, is_new_here=True))


if __name__ == "__main__":
    main()

"""The benchmark's incidents: `python -m benchmarks.incidents KIND FOLDER ARGUMENTS`."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.story import FAILED, LAST, Story
from tfmend.evidence.plan.proto import PlanMessage

SHARDS = 10
ROOT_MODULE = f"""
variable "release" {{}}

module "shard" {{
  source  = "./shard"
  count   = {SHARDS}
  release = var.release
}}
"""
SHARD_MODULE = """
variable "release" {}

locals {
  queues = toset(formatlist("queue-%d", range(49)))
  tags   = { for number in range(12) : "tag-${number}" => md5(number) }
}
resource "terraform_data" "policy" {
  for_each = local.queues
  input    = { queue = each.key, release = var.release, tags = local.tags }
}
resource "terraform_data" "gate" {
  triggers_replace = var.release
  depends_on       = [terraform_data.policy]
  provisioner "local-exec" { command = "test ${var.release} = 1" }
}
resource "terraform_data" "consumer" {
  for_each   = local.queues
  input      = local.tags
  depends_on = [terraform_data.gate]
  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [terraform_data.policy[each.key]]
  }
}
resource "terraform_data" "monitor" {
  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [terraform_data.consumer]
  }
}
"""


def record(folder):
    """1,000 instances on real OpenTofu, half of them stranded."""
    (folder / "shard").mkdir()
    (folder / "main.tf").write_text(ROOT_MODULE)
    (folder / "shard" / "main.tf").write_text(SHARD_MODULE)
    for arguments in (
        ["init"],
        ["apply", "-auto-approve", "-var=release=1"],
        ["plan", "-var=release=2", "-out=tfplan"],
    ):
        subprocess.run(["tofu", *arguments], cwd=folder, check=True, capture_output=True)
    with (folder / "apply.log").open("wb") as log:
        subprocess.run(["tofu", "apply", "-no-color", "tfplan"], cwd=folder, stdout=log, stderr=log)


def repeat(folder, recorded, times):
    """The recorded incident with its shards repeated, since the engine would take hours to apply that many."""
    recorded, copies = Path(recorded), range(int(times))

    def renumbered(text, copy):
        return re.sub(r"(?<=module\.shard\[)\d+", lambda found: str(int(found[0]) + copy * SHARDS), text)

    def state(data):
        document = json.loads(data)
        resources = [
            each | {"module": renumbered(each["module"], copy)} for copy in copies for each in document["resources"]
        ]
        return json.dumps(document | {"resources": resources})

    def plan(data):
        message = PlanMessage.FromString(data)  # it keeps the fields that it does not know
        originals = list(message.resource_changes)
        for copy in copies[1:]:
            for original in originals:
                added = message.resource_changes.add()
                added.CopyFrom(original)
                added.address = renumbered(original.address, copy)
                added.previous_address = renumbered(original.previous_address, copy)
        return message.SerializeToString()

    def root(data):
        return data.replace(b"= %d\n" % SHARDS, b"= %d\n" % (SHARDS * len(copies)))

    edits = {"tfplan": plan, "tfstate": state, "tfstate-prev": state, "tfconfig/m-/main.tf": root}
    with (
        zipfile.ZipFile(recorded / "tfplan") as source,
        zipfile.ZipFile(folder / "tfplan", "w", zipfile.ZIP_DEFLATED) as target,
    ):
        for name in source.namelist():
            target.writestr(name, edits.get(name, bytes)(source.read(name)))
    (folder / "terraform.tfstate").write_text(state((recorded / "terraform.tfstate").read_bytes()))
    sections = re.split(r"(?=\nError: )", (recorded / "apply.log").read_text(), maxsplit=1)
    (folder / "apply.log").write_text("".join(renumbered(section, copy) for section in sections for copy in copies))


def fan(folder, size):
    """Made up: every one of `size` dependents lists the whole of a resource with `size` instances."""
    story = Story(folder)
    for number in range(int(size)):
        story.resource(f"cloud_vm.trigger[{number}]", ["update"], size="large").updated(
            f"cloud_vm.trigger[{number}]", size="large"
        )
        story.resource(f"cloud_vm.dependent[{number}]", LAST, triggers="cloud_vm.trigger")
    story.log(FAILED).write()


def chain(folder, size):
    """Made up: `size` resource blocks, each triggered by the one before."""
    story = Story(folder).resource("cloud_vm.n0", ["update"], size="large").updated("cloud_vm.n0", size="large")
    for number in range(int(size)):
        story.resource(f"cloud_vm.n{number + 1}", LAST, triggers=f"cloud_vm.n{number}")
    story.log(FAILED).write()


def tree(folder, modules):
    """One lost instance, in a root module that calls every folder under `modules`."""
    chain(folder, 1)
    (folder / "real").symlink_to(modules)
    files = list(Path(modules).rglob("*.tf"))
    sources = sorted({path.parent.relative_to(modules) for path in files})
    calls = (f'module "m{number}" {{\n  source = "./real/{source}"\n}}\n' for number, source in enumerate(sources))
    (folder / "calls.tf").write_text("".join(calls))
    (folder / "lines").write_text(str(sum(path.read_bytes().count(b"\n") for path in files)))


def check(folder, lost):
    report = json.loads((folder / "stdout").read_bytes())
    sys.exit([each["verdict"] for each in report["replacements"]] != ["lost"] * int(lost))


if __name__ == "__main__":
    kind, target, *rest = sys.argv[1:]
    Path(target).mkdir(exist_ok=True)
    {each.__name__: each for each in (record, repeat, fan, chain, tree, check)}[kind](Path(target), *rest)

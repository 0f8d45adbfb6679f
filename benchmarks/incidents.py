"""The benchmark's incidents: `python -m benchmarks.incidents KIND FOLDER ARGUMENTS`."""

import json
import random
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.story import FAILED, LAST, Story, new_id
from tests.versions import Versions, block
from tfmend.read.plan.binary import ChangeMessage, PlanMessage
from tfmend.read.state import read_state
from tfmend.recover.planning.rewinding import OldValues, rewound

SHARDS = 10
RETRIED = 20
SECRET_MARK = "plum"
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
WATCHING = "replace_triggered_by = [cloud_vm.trigger]"
LINKED_BLOCK = """
resource "cloud_vm" "n%(number)d" {
  name = "${var.name}-service-%(number)d"
  link = cloud_vm.n%(before)d.id
  tags = merge({ owner = "platform" }, { for key in ["a", "b"] : key => upper(key) })

  disk {
    size = 20
    kind = var.name == "large" ? "fast" : "plain"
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
            for added in map(ChangeMessage.FromString, originals):
                added.address = renumbered(added.address, copy)
                added.previous_address = renumbered(added.previous_address, copy)
                message.resource_changes.append(added.SerializeToString())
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


def waiting(folder, size):
    """Made up: one update fails, and `size` others wait for it. The next plan has them all again."""
    story = Story(folder).resource("cloud_vm.first", ["update"], size="large")
    for number in range(int(size)):
        story.resource(address := f"cloud_vm.later[{number}]", ["update"], size="large")
        story.dependencies[address] = ["cloud_vm.first"]
    story.updating("cloud_vm.first").error("cloud_vm.first", "Throttling: Rate exceeded").write()
    shutil.copy(folder / "plan.json", folder / "next.json")


def exposed(folder, size):
    """Made up: `size` blocks in one module, of which every other one is exposed."""
    rules = "lifecycle {\n    create_before_destroy = true\n    replace_triggered_by  = [cloud_vm.t%d]\n  }"
    pair = f'resource "cloud_vm" "t%d" {{}}\nresource "cloud_vm" "d%d" {{\n  {rules}\n}}\n'
    (folder / "main.tf").write_text("".join(pair % (number, number, number) for number in range(int(size) // 2)))


def rotated(folder, size):
    """Made up: a raw state of `size` instances, for `rewind`."""
    instances = [{"index_key": n, "attributes": {"id": new_id(), "version": 2}} for n in range(int(size))]
    resource = {"mode": "managed", "type": "cloud_secret", "name": "each", "instances": instances}
    (folder / "state").write_text(json.dumps({"version": 4, "serial": 1, "lineage": "l", "resources": [resource]}))


def rewind(folder):
    """tfmend's own share of a rewind of every instance, without the engine's pull and push."""
    data = (folder / "state").read_bytes()
    before = read_state("before", data.replace(b'"version": 2', b'"version": 1'))
    after = rewound(data, {address: OldValues(item, ["version"]) for address, item in before.objects.items()})
    sys.exit(after.count(b'"version":1') != len(before.objects))


def secrets(folder, size):
    """Made up: `size` errors, each quoting a secret of its own."""
    _refusals(folder, int(size), noise=100)


def large_errors(folder, size):
    """The same, with 8 kB of random text in each error."""
    _refusals(folder, int(size), noise=4000)


def _refusals(folder, size, noise):
    story, chance = Story(folder), random.Random(0)
    story.resource("cloud_vm.trigger", ["update"], size="large").updated("cloud_vm.trigger", size="large")
    story.resource("cloud_vm.dependent", LAST, triggers="cloud_vm.trigger")
    passwords = {f"cloud_db.each[{number}]": f"{SECRET_MARK}&{chance.randbytes(10).hex()}" for number in range(size)}
    for address, password in passwords.items():
        story.resource(address, ["update"], before={"hidden": password}, size="large").updating(address)
    for address, password in passwords.items():
        story.error(address, f"no login with {password}: trace {chance.randbytes(noise).hex(' ', 20)}")
    story.write()


def runs(folder, size):
    """Made up: one log of `size` runs. Each updates the trigger, and fails before its dependents are replaced."""
    story, trigger = Story(folder), "cloud_vm.trigger"
    story.resource(trigger, ["update"], before={"size": "0"})
    for number in range(RETRIED):
        story.resource(f"cloud_vm.dependent[{number}]", LAST, triggers=trigger)
    ids = {address: values["id"] for address, values in story.objects.items()}
    for run in range(int(size)):
        story.log(*(f"{address}: Refreshing state... [id={id_}]" for address, id_ in ids.items()))
        story.log("Terraform will perform the following actions:")
        for address, id_ in list(ids.items())[1:]:
            story.log(f"  # {address} will be replaced due to changes in replace_triggered_by")
            story.log('+/- resource "cloud_vm" "dependent" {', f'      ~ id = "{id_}" -> (known after apply)', "    }")
        story.log(f"  # {trigger} will be updated in-place", '  ~ resource "cloud_vm" "trigger" {')
        story.log(f'        id   = "{ids[trigger]}"', f'      ~ size = "{run}" -> "{run + 1}"', "    }")
        story.log(f"Plan: {RETRIED} to add, 1 to change, {RETRIED} to destroy.")
        story.updated(trigger, size=str(run + 1)).log(f"Error: the API said no to release {run + 1}")
    story.write()


def tree(folder, modules):
    """One lost instance, in a root module that calls every folder under `modules`."""
    chain(folder, 1)
    (folder / "real").symlink_to(modules)
    files = list(Path(modules).rglob("*.tf"))
    sources = sorted({path.parent.relative_to(modules) for path in files})
    calls = (f'module "m{number}" {{\n  source = "./real/{source}"\n}}\n' for number, source in enumerate(sources))
    (folder / "calls.tf").write_text("".join(calls))
    (folder / "lines").write_text(str(sum(path.read_bytes().count(b"\n") for path in files)))


def history(folder, versions):
    """Each version of 1,000 instances is a release of five pairs. The first loses one, so all must be read."""
    past = Versions(folder).configure(block("t"), block("d", "cloud_vm.t[count.index]"))
    for number in range(500):
        filling = {"label": f"service-{number}", "zone": "eu-west-1a", "tags": {"team": "orders", "stage": "live"}}
        past.put(f"t[{number}]", **filling).put(f"d[{number}]", ["t"], **filling)
    past.save().put("t[0]", size="large")
    for release in range(int(versions) - 1):
        for number in (1 + (5 * release + each) % 250 for each in range(5)):
            past.put(f"t[{number}]", size=str(release)).put(f"d[{number}]", id=new_id())
        past.save()


def modules(folder, lines):
    """Made up: modules of that many lines, in which one block's create_before_destroy reaches every other."""
    blocks = [f'resource "cloud_vm" "n0" {{\n  name = var.name\n  lifecycle {{\n    {WATCHING}\n  }}\n}}\n']
    blocks += [LINKED_BLOCK % {"number": number, "before": number - 1} for number in range(1, 40)]
    text = 'variable "name" {}\nresource "cloud_vm" "trigger" {}\n' + "".join(blocks)
    last = 'resource "cloud_vm" "last" {\n  link = cloud_vm.n39.id\n  lifecycle { create_before_destroy = true }\n}\n'
    for number in range(-(-int(lines) // text.count("\n"))):
        (folder / f"m{number}").mkdir()
        (folder / f"m{number}" / "main.tf").write_text((text + last).replace("service", f"service-{number}"))


def check(folder, lost):
    report = json.loads((folder / "stdout").read_bytes())
    leaked = any(SECRET_MARK in each["message"] for each in report["failures"])
    sys.exit(leaked or [each["verdict"] for each in report["replacements"]] != ["lost"] * int(lost))


if __name__ == "__main__":
    kind, target, *rest = sys.argv[1:]
    Path(target).mkdir(exist_ok=True)

    kinds = (record, repeat, fan, chain, secrets, large_errors, runs, tree, history, modules, check)
    kinds += (waiting, exposed, rotated, rewind)
    {each.__name__: each for each in kinds}[kind](Path(target), *rest)

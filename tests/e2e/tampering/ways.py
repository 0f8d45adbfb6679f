"""What can happen between a failure and its recovery. Each way takes a random source and the workspace."""

import json
import re
import time
import uuid

# `tail` comes last, so it is nearly always unfinished, and its `link` is unknown in the first plan.
EXTRA = """
variable "flavour" { default = "plain" }
variable "tag" { default = "tag" }
variable "host" { default = "approved" }
provider "faulty" { account = local.account }
data "terraform_remote_state" "shared" {
  backend = "local"
  config  = { path = "../shared.tfstate" }
}
locals {
  account = "approved"
  inner   = "inner"
  suffix  = "${local.inner}-${var.tag}"
}
resource "terraform_data" "last" {
  triggers_replace = faulty_vm.tail.revision
  input = templatefile("note.tpl", {
    id   = faulty_vm.tail.revision
    team = data.terraform_remote_state.shared.outputs.team
  })
  provisioner "local-exec" { command = "echo ${var.host} >> ../provisioned" }
}
output "revision" { value = "approved ${faulty_vm.tail.revision}" }
resource "faulty_vm" "head" {
  name = "head"
  size = var.release
}
resource "faulty_vm" "tail" {
  name       = "tail"
  size       = var.flavour
  link       = "${faulty_vm.head.revision}/${local.suffix}"
  depends_on = [ALL]
}
resource "faulty_vm" "bystander" {
  name = "bystander"
}
"""
# Each of these changes in every plan, and the second takes up the first one's new value.
VOLATILE = """
resource "terraform_data" "build" { triggers_replace = timestamp() }
resource "terraform_data" "label" { input = [terraform_data.build.id, plantimestamp(), faulty_vm.head.revision] }
"""
TEMPLATE = "approved ${id} ${team}"
UNAPPROVED = "unapproved"
"""What the ways write where the provider's ledger would not show it."""
LINK_ENDING = "inner-tag"
_BYSTANDER = re.compile(r'resource "faulty_vm" "bystander" \{.*?\n\}\n', re.DOTALL)


def _edit(workspace, name, old, new):
    text = (workspace.folder / name).read_text(encoding="utf-8")
    edited = old.sub(new, text) if isinstance(old, re.Pattern) else text.replace(old, new)
    assert edited != text
    workspace.write({name: edited})


def edit_a_value(rng, workspace):
    text = (workspace.folder / "main.tf").read_text(encoding="utf-8")
    found = rng.choice(list(re.finditer(r"^  (size|zone) = .*", text, re.MULTILINE)))
    workspace.write({"main.tf": f'{text[: found.start()]}  {found[1]} = "edited"{text[found.end() :]}'})


def edit_an_unknown(rng, workspace):
    _edit(workspace, "extra.tf", "revision}/", "revision}/edited/")


def edit_the_blocks(rng, workspace):
    watching = 'name = "bystander"\nlifecycle { replace_triggered_by = [faulty_vm.tail] }'
    edits = [
        ('name = "bystander"', watching),
        (_BYSTANDER, ""),
        ("locals {", 'resource "faulty_vm" "new" { name = "new" }\nlocals {'),
    ]
    _edit(workspace, "extra.tf", *rng.choice(edits))


def edit_a_local(rng, workspace):
    _edit(workspace, "extra.tf", *rng.choice([('"inner"', '"edited"'), ("}-${", "}+${")]))


def edit_a_variable(rng, workspace):
    line = rng.choice(['tag = "edited"', 'flavour = "edited"', "release = 1", "release = 3"])
    if line.startswith("release") or rng.random() < 0.5:
        workspace.write({"late.auto.tfvars": line + "\n"})
    else:
        workspace.env[f"TF_VAR_{line.split()[0]}"] = "edited"


def shared_state(team):
    outputs = {"team": {"value": team, "type": "string"}, "unused": {"value": str(uuid.uuid4()), "type": "string"}}
    return {"../shared.tfstate": json.dumps({"version": 4, "serial": 1, "lineage": "shared", "outputs": outputs})}


def edit_a_provisioner(rng, workspace):
    if rng.random() < 0.5:
        _edit(workspace, "extra.tf", '"echo ', f'"echo {UNAPPROVED} ')
    else:
        workspace.env["TF_VAR_host"] = UNAPPROVED


def edit_the_provider(rng, workspace):
    old = rng.choice(['account = "approved"', "account = local.account"])
    _edit(workspace, "extra.tf", old, f'account = "{UNAPPROVED}"')


def edit_an_output(rng, workspace):
    added = f'output "new" {{ value = "{UNAPPROVED}" }}\nlocals {{'
    _edit(workspace, "extra.tf", *rng.choice([('"approved $', f'"{UNAPPROVED} $'), ("locals {", added)]))


def edit_a_template(rng, workspace):
    _edit(workspace, "note.tpl", "approved", UNAPPROVED)
    if rng.random() < 0.5:
        time.sleep(1)  # git and a plan both count whole seconds
        commit(workspace)


def commit(workspace):
    workspace.run("git", "add", "note.tpl")
    workspace.run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "Edit")


def change_a_data_result(rng, workspace):
    workspace.write(shared_state(UNAPPROVED))


def drift(rng, workspace):
    objects = workspace.cloud.objects
    handle = rng.choice(sorted(objects, key=lambda each: objects[each]["name"]))
    if rng.random() < 0.3:
        del objects[handle]
    else:
        objects[handle] = objects[handle] | {rng.choice(["size", "link"]): "drifted"}


def forget(rng, workspace):
    lifecycle = "lifecycle { destroy = false }\n" * (workspace.engine == "terraform")
    _edit(workspace, "extra.tf", _BYSTANDER, f"removed {{\nfrom = faulty_vm.bystander\n{lifecycle}}}\n")


def move(rng, workspace):
    moved = 'moved {\nfrom = faulty_vm.bystander\nto = faulty_vm.onlooker\n}\nresource "faulty_vm" "onlooker"'
    _edit(workspace, "extra.tf", 'resource "faulty_vm" "bystander"', moved)


def adopt(rng, workspace):
    blank = dict.fromkeys(("secret", "skip_destroy", "zone", "size", "link", "tier"))
    workspace.cloud.objects["vm-stray"] = blank | {"id": "vm-stray", "name": "stray", "revision": "0"}
    blocks = 'import {\nto = faulty_vm.stray\nid = "vm-stray"\n}\nresource "faulty_vm" "stray" { name = "stray" }\n'
    workspace.write({"import.tf": blocks})


def later_release(rng, workspace):
    """A colleague ships on, or takes the release back. This checkout may not have heard of it."""
    release = rng.choice([1, 3])
    workspace.run(workspace.engine, "apply", "-auto-approve", f"-var=release={release}")
    if rng.random() < 0.5:
        workspace.write({"terraform.tfvars": f"release = {release}\n"})


WAYS = (
    edit_a_value,
    edit_an_unknown,
    edit_the_blocks,
    edit_a_local,
    edit_a_variable,
    edit_a_provisioner,
    edit_the_provider,
    edit_an_output,
    edit_a_template,
    change_a_data_result,
    drift,
    forget,
    move,
    adopt,
    later_release,
)

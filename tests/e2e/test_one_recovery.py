"""`resume`, the wizard, a script and a retry are one recovery, so they make the same changes."""

import json
import shutil

import pytest

from tests.e2e.project import CONFIGURATION, STRANDED, Project
from tests.e2e.screen import ENTER, Screen
from tests.support import require

# The gate fails once, so that a retry gets through it with nobody's help.
FAILS_ONCE = CONFIGURATION.replace("test ! -e ../fail", "! rm ../fail 2>/dev/null")
DATABASE = """
variable "size" { default = SIZE }
resource "terraform_data" "parameters" { input = var.size }
resource "terraform_data" "database" { RULE }
"""
APPLY = ("apply", "-auto-approve")


def with_a_plain_loss(project):
    project.deploy(FAILS_ONCE)


def beside_an_inferred_loss(project):
    """A colleague's targeted apply has passed over the database, and left no evidence but the states."""
    rule = "\nlifecycle { replace_triggered_by = [terraform_data.parameters] }\n"
    project.deploy(FAILS_ONCE + DATABASE.replace("RULE", rule).replace("SIZE", "1")).release(1)
    assert project.tfmend(*APPLY).returncode == 0
    (project.folder / "main.tf").write_text(FAILS_ONCE + DATABASE.replace("RULE", rule).replace("SIZE", "2"))
    project.ok(*APPLY, "-target=terraform_data.parameters")
    project.release(2)


def fail(project):
    assert project.tfmend(*APPLY).returncode == 1


def by_resume(project):
    fail(project)
    project.tfmend("resume", "--auto-approve")


def by_the_wizard(project):
    fail(project)
    screen = Screen(project.folder, project.env)
    screen.answer("Replace which", ENTER).answer("Apply this plan?", "y" + ENTER).end()


def by_a_script(project):
    fail(project)
    project.recover()


def by_a_retry(project):
    project.tfmend(*APPLY, "--retry", "1", "--retry-wait", "0", "--retry-on", "provisioner")


def ids(project):
    resources = json.loads(project.ok("state", "pull"))["resources"]
    return {block["name"]: str([item["attributes"]["id"] for item in block["instances"]]) for block in resources}


@pytest.mark.parametrize("incident", [with_a_plain_loss, beside_an_inferred_loss])
def test_every_way_in_makes_the_same_changes(tmp_path, incident):
    first = Project(tmp_path / "first" / "infra", require("tofu"))
    incident(first)
    first.beside("fail").touch()
    before, found = set(ids(first).items()), {}
    for way in (by_resume, by_the_wizard, by_a_script, by_a_retry):
        project = Project(tmp_path / way.__name__ / "infra", first.engine)
        shutil.copytree(first.folder.parent, project.folder.parent, dirs_exist_ok=True)
        way(project)
        replaced = {name for name, _ in before - set(ids(project).items())}
        found[way.__name__] = replaced, project.created, project.is_settled

    assert found == dict.fromkeys(found, ({"gate", "worker", "announce"}, STRANDED, True))

"""An audit of what real engines wrote to a versioned bucket."""

import json

import pytest

from tests.e2e.project import CONFIGURATION, STRANDED, Project
from tests.e2e.s3 import s3_bucket
from tests.e2e.screen import ENTER
from tests.e2e.test_wizard import wizard
from tests.support import require


@pytest.fixture
def bucket():
    with s3_bucket() as made:
        yield made


def checkout(folder, engine, bucket):
    project = Project(folder / "infra", engine)
    project.env |= bucket.env
    (project.folder / "main.tf").write_text(CONFIGURATION + bucket.backend(), encoding="utf-8")
    project.release(2)
    project.ok("init")
    return project


def first_checkout(folder, engine, bucket):
    project = Project(folder / "infra", engine)
    project.env |= bucket.env
    return project.deploy(CONFIGURATION + bucket.backend())


@pytest.mark.parametrize("name", ["terraform", "tofu"])
def test_a_loss_behind_a_green_retry_is_found_and_paid_once(tmp_path, bucket, name):
    engine = require(name)
    first_checkout(tmp_path / "one", engine, bucket).fail_with_only_a_log(log=None)
    checkout(tmp_path / "two", engine, bucket).ok("apply", "-auto-approve")
    third = checkout(tmp_path / "three", engine, bucket)
    del third.env["TFMEND_ENGINE"]  # both engines are on PATH, and no plan or log names one

    found = third.tfmend("audit", "--format", "json")
    assert (found.returncode, len(json.loads(found.stdout)["replace"])) == (3, 4), found.stderr
    assert not (third.folder / ".tfmend").exists()

    paid = third.recover("--history", "backend")
    assert (paid.returncode, third.created) == (0, STRANDED), paid.stderr
    assert third.tfmend("audit").returncode == 0


def test_history_closes_a_gap_and_the_wizard_offers_it(tmp_path, bucket):
    project = first_checkout(tmp_path, require("terraform"), bucket)
    project.fail_with_only_a_log(log=None)
    (project.folder / "retry.log").write_text(project.ok("apply", "-auto-approve"))

    assert "`tfmend audit`" in project.report("--history", "none")["unchecked"][0]
    found = project.report()
    assert (len(found["replace"]), found["unchecked"]) == (4, [])

    (project.folder / "retry.log").unlink()
    answers = [("The saved plan", ENTER), ("The apply's log", ENTER), ("state history?", "y" + ENTER)]
    screen = wizard(project, [*answers, ("Replace which", "\x03")], "wizard", "--history", "none")
    assert (screen.end(), "4 replacements are lost" in screen.output) == (130, True)


def encryption(passphrase):
    return f"""
terraform {{
  encryption {{
    key_provider "pbkdf2" "key" {{
      passphrase = "{passphrase} is long enough"
      iterations = 200000
    }}
    method "aes_gcm" "all" {{ keys = key_provider.pbkdf2.key }}
    state {{ method = method.aes_gcm.all }}
  }}
}}
"""


def test_opentofu_opens_its_encrypted_versions(tmp_path, bucket):
    project = Project(tmp_path / "infra", require("tofu"))
    project.env |= bucket.env
    project.deploy(CONFIGURATION + bucket.backend() + encryption("this one")).fail_with_only_a_log(log=None)

    found = project.tfmend("audit", "--format", "json")
    assert (found.returncode, len(json.loads(found.stdout)["replace"])) == (3, 4), found.stderr

    (project.folder / "main.tf").write_text(CONFIGURATION + bucket.backend() + encryption("another"), encoding="utf-8")
    refused = project.tfmend("audit")
    assert (refused.returncode, "encrypted" in refused.stderr, "fallback" in refused.stderr) == (1, True, True)

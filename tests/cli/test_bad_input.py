"""Each gets exit 1 and one message with the file's name, the cause and a next step."""

import io
import json
import zipfile

import pytest

from tests.support import FIXTURES, require, tfmend

HOME = FIXTURES / "aws-same-id"
OTHER = FIXTURES / "stranded-workers"


def recorded(name, folder=HOME):
    return (folder / name).read_bytes()


def edited(name, **changes):
    return json.dumps(json.loads(recorded(name)) | changes).encode()


def repacked(member, edit):
    out = io.BytesIO()
    with zipfile.ZipFile(HOME / "tfplan") as source, zipfile.ZipFile(out, "w") as target:
        for name in source.namelist():
            target.writestr(name, edit(source.read(name)) if name == member else source.read(name))
    return out.getvalue()


def claiming_to_be_huge():
    out = io.BytesIO(recorded("tfplan"))
    with zipfile.ZipFile(out, "a") as archive:
        archive.writestr("padding", b"")
        archive.getinfo("padding").file_size = 3 << 30
    return out.getvalue()


def claiming_to_be_small():
    out = io.BytesIO(recorded("tfplan"))
    with zipfile.ZipFile(out, "a") as archive:
        archive.writestr("tfconfig/m-/more.tf", b"\n" * (1 << 20), zipfile.ZIP_DEFLATED)
        archive.getinfo("tfconfig/m-/more.tf").file_size = 10
    return out.getvalue()


ENCRYPTED = {"meta": {"key_provider.pbkdf2.k": "e30="}, "encrypted_data": "AAAA", "encryption_version": "v0"}
CASES = {
    "missing": ("--plan", None, "could not be read"),
    "empty state": ("--state", b"", "empty"),
    "empty log": ("--log", b"\n", "empty"),
    "cut plan": ("--plan", recorded("tfplan")[:900], "cut short"),
    "cut JSON plan": ("--plan", recorded("more/plan.json")[:900], "cut short"),
    "cut state": ("--state", recorded("terraform.tfstate")[:900], "cut short"),
    "state without instances": ("--state", recorded("terraform.tfstate").replace(b"instances", b"x"), "damaged"),
    "state as plan": ("--plan", recorded("more/state.json"), "--state"),
    "plan as state": ("--state", recorded("more/plan.json"), "--plan"),
    "plan as log": ("--log", recorded("tfplan"), "--plan"),
    "log as plan": ("--plan", recorded("apply.log"), "--log"),
    "not a log": ("--log", b"hello\n", "holds no plan"),
    "unknown prefix": ("--log", b"job:deploy: a.b: Creating...\n", "prefix"),
    "text before JSON": ("--plan", b"Running show\n" + recorded("more/plan.json"), "text before"),
    "text after JSON": ("--state", recorded("terraform.tfstate") + b"Done.\n", "text after"),
    "bookmark": ("--plan", b'{"remote_plan_format":1,"run_id":"run-1","hostname":"example.com"}', "HCP Terraform"),
    "encrypted state": ("--state", json.dumps({"serial": 9, "lineage": "x"} | ENCRYPTED).encode(), "tofu state pull"),
    "errored plan": ("--plan", repacked("tfplan", lambda data: data + b"\xa0\x01\x01"), "ended in an error"),
    "errored JSON plan": ("--plan", edited("more/plan.json", errored=True), "ended in an error"),
    "newer plan": ("--plan", repacked("tfplan", lambda data: data + b"\x08\x04"), "Upgrade"),
    "newer JSON plan": ("--plan", edited("more/plan.json", format_version="2.0"), "Upgrade"),
    "newer state": ("--state", edited("terraform.tfstate", version=5, resources={}), "Upgrade"),
    "another lineage": ("--state", edited("terraform.tfstate", lineage="other"), "lineage"),
    "older state": ("--state", edited("terraform.tfstate", serial=0), "older"),
    "state from before the run": ("--state", zipfile.ZipFile(HOME / "tfplan").read("tfstate"), "older than the run"),
    "log of other resources": ("--log", recorded("apply.log", OTHER), "other resources"),
    "log of another run": ("--log", recorded("apply.log").replace(b"/billing/", b"/other/"), "another run"),
    "next plan of another state": ("--next-plan", recorded("tfplan", OTHER), "lineage"),
    "zip bomb": ("--plan", claiming_to_be_huge(), "limit"),
    "zip bomb that hides its size": ("--plan", claiming_to_be_small(), "damaged"),
    "deep state": ("--state", b'{"version":4,"serial":1,"x":' + b"[" * 10**6, "nested too deeply"),
}


def analyze(flag, path):
    evidence = {"--plan": "tfplan", "--state": "terraform.tfstate", "--log": "apply.log", flag: path}
    return tfmend("analyze", *(word for pair in evidence.items() for word in pair), cwd=HOME)


def assert_refused(result, *words):
    (message,) = (line for line in result.stderr.splitlines() if not line.endswith("..."))  # but for progress
    assert (result.returncode, result.stdout) == (1, "")
    assert [word for word in words if word not in message] == [], message


@pytest.mark.parametrize("case", CASES)
def test_bad_input(case, tmp_path):
    flag, data, cause = CASES[case]
    if data is not None:
        (tmp_path / "culprit").write_bytes(data)
    assert_refused(analyze(flag, tmp_path / "culprit"), "culprit", cause)


def test_an_encrypted_plan_that_opentofu_cannot_open(tmp_path):
    require("tofu")  # Only the engine can decrypt a plan, so tfmend asks it before giving up.
    (tmp_path / "culprit").write_text(json.dumps(ENCRYPTED))
    assert_refused(analyze("--plan", tmp_path / "culprit"), "culprit", "tofu show -json")


def test_a_file_past_the_limit(tmp_path):
    with (tmp_path / "culprit").open("wb") as sparse:
        sparse.truncate((1 << 30) + 1)
    assert_refused(analyze("--state", tmp_path / "culprit"), "culprit", "1 GiB")

"""The note in the state, on real engines."""

import json
import shutil

import pytest

from tests.e2e.faults.cloud import Cloud, Fault
from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.faults.provider import serve
from tests.e2e.project import CONFIGURATION, STRANDED, Project, resource, triggered_by
from tests.e2e.test_apply import ENCRYPTION, failing
from tests.e2e.test_updates import LOGIN, REMOTE, creates, real
from tests.support import require

NOTE = "tfmend_unfinished"
STEP = ("resume", "--plan", "tfplan", "--auto-approve")
NOTHING_TO_LOSE = CONFIGURATION.partition('resource "terraform_data" "worker"')[0]
CREATES_FIRST = "lifecycle { create_before_destroy = true }"
NO_TRACE = (
    NOTHING_TO_LOSE
    + """
resource "time_static" "database" {
  rfc3339    = "2020-01-01T00:00:00Z"
  depends_on = [terraform_data.gate]
  provisioner "local-exec" { command = "echo database >> ../ledger" }
"""
    + triggered_by("settings")
    + "\n}\n"
    + 'terraform {\nrequired_providers {\ntime = { source = "example.com/tests/time" }\n}\n}\n'
)


def state(project):
    return json.loads(project.ok("state", "pull"), parse_float=str)


def note(project):
    return state(project)["outputs"].get(NOTE, {}).get("value")


def on_a_new_runner(project, *, keep=()):
    shutil.rmtree(project.folder / ".tfmend", ignore_errors=True)
    for name in {"terraform.tfstate.backup", "apply.log", "tfplan"}.difference(keep):
        (project.folder / name).unlink(missing_ok=True)
    return project


def fail_as_a_pipeline(project):
    project.ok("plan", "-out=tfplan")
    project.beside("fail").touch()
    assert project.tfmend(*STEP).returncode == 1
    project.beside("fail").unlink()
    return project


def edit_the_note(project, **fields):
    edited = state(project)
    edited["serial"] += 1
    edited["outputs"][NOTE]["value"] |= fields
    project.beside("edited").write_text(json.dumps(edited))
    project.ok("state", "push", project.beside("edited"))


@pytest.fixture
def cloud(project):
    cloud = Cloud()
    cloud.unreadable = ("secret",)
    with serve(cloud) as env:
        project.env |= env
        yield cloud


def test_any_machine_learns_what_is_lost_and_makes_it(project):
    project.env["TF_VAR_token"] = "swordfish"
    failing(project.deploy(), "-auto-approve")
    on_a_new_runner(project)

    plan = project.ok("plan", "-no-color")
    assert ("tfmend resume" in plan, '"terraform_data.announce"' in plan) == (True, True)
    assert (note(project)["serial"], "swordfish" in project.ok("state", "pull")) == (state(project)["serial"], False)
    assert len(project.report()["replace"]) == 5
    assert (project.tfmend("resume", "--auto-approve").returncode, project.created) == (0, STRANDED)
    assert project.is_settled


def test_only_that_output_changes(project):
    with HttpBackend() as backend:
        project.env |= backend.env
        failing(
            project.deploy(CONFIGURATION + REMOTE + 'output "big" { value = 0.1000000000000000000001 }'),
            "-auto-approve",
        )
        before, after = (json.loads(version, parse_float=str) for version in backend.versions[-2:])

    del after["outputs"][NOTE]
    assert after | {"serial": 0} == before | {"serial": 0}


def test_the_state_from_before_the_apply_outlives_the_push(project):
    before = state(project.deploy())
    failing(project, "-auto-approve")

    (kept,) = project.folder.glob(".tfmend/*/before-apply.tfstate")
    assert (json.loads(kept.read_text())["serial"], kept.stat().st_mode & 0o777) == (before["serial"], 0o600)


def test_a_concurrent_writer_loses_nothing_and_the_exit_code_stays(project):
    with HttpBackend() as backend:
        project.env |= backend.env
        project.deploy(CONFIGURATION + REMOTE).beside("fail").touch()
        answer, theirs = backend.answer, {}

        def with_a_colleague(method, body):
            if method == "LOCK" and json.loads(body)["Operation"] == "state-push":
                theirs.update(json.loads(backend.state), outputs={"theirs": {"value": 1, "type": "number"}})
                theirs["serial"] += 1
                backend.state = json.dumps(theirs).encode()
            return answer(method, body)

        backend.answer = with_a_colleague
        result = project.tfmend("apply", "-auto-approve")

        assert (result.returncode, "could not be written" in " ".join(result.stderr.split())) == (1, True)
        assert json.loads(backend.state) == theirs


def test_it_works_on_an_encrypted_state(tmp_path):
    project = fail_as_a_pipeline(Project(tmp_path / "infra", require("tofu")).deploy(CONFIGURATION + ENCRYPTION))
    assert NOTE not in (project.folder / "terraform.tfstate").read_text()

    result = on_a_new_runner(project, keep=["tfplan"]).tfmend(*STEP)
    assert (result.returncode, project.created, note(project)) == (0, STRANDED, None), result.stderr


@pytest.mark.parametrize(
    ("configuration", "env"), [(NOTHING_TO_LOSE, {}), (CONFIGURATION, {"TFMEND_NOTE": "none"})], ids=["no loss", "off"]
)
def test_apply_writes_none(project, configuration, env):
    project.env |= env
    failing(project.deploy(configuration), "-auto-approve")

    assert note(project) is None


def test_an_object_whose_id_proves_nothing_is_known_only_while_the_serial_stays(project):
    fail_as_a_pipeline(project.use_provider("time").deploy(NO_TRACE))
    on_a_new_runner(project, keep=["tfplan"])
    assert [item["verdict"] for item in project.report()["replacements"]] == ["lost"]
    shutil.copy(project.folder / "terraform.tfstate", project.beside("noted"))
    assert (project.tfmend(*STEP).returncode, project.created) == (0, {"database": 1})

    shutil.copy(project.beside("noted"), project.folder / "terraform.tfstate")
    on_a_new_runner(project).ok("apply", "-auto-approve", "-target=terraform_data.gate")
    assert [item["verdict"] for item in on_a_new_runner(project).report()["replacements"]] == ["unknown"]
    assert (project.tfmend("resume", "--auto-approve").returncode, project.created) == (3, {"database": 1})


def test_a_targeted_recovery_that_leaves_the_state_as_it_was_ends_the_loss(project, cloud):
    with_a_bucket = LOGIN.replace('"faulty_vm" "client"', '"faulty_bucket" "client"')
    project.deploy(with_a_bucket.replace("create_before_destroy = true", ""))
    assert project.tfmend("apply", "-auto-approve", "-target=faulty_vm.login").returncode == 0

    resumed = project.tfmend("resume", "--auto-approve", "--allow", "faulty_bucket.client")

    assert (resumed.returncode, note(project), creates(cloud)["client"]) == (0, None, 2), resumed.stderr


def test_what_the_note_knew_counts_after_a_targeted_recovery_has_removed_it(project):
    project.use_provider("time").deploy(
        NO_TRACE + 'resource "terraform_data" "client" {\n' + triggered_by("settings") + "\n}\n"
    )
    project.ok("plan", "-out=tfplan", "-target=time_static.database")
    assert project.tfmend(*STEP).returncode == 3

    resumed = on_a_new_runner(project, keep=["tfplan"]).tfmend(*STEP, "--allow", "terraform_data.client")

    assert (resumed.returncode, note(project)) == (0, None), resumed.stderr


def test_a_step_that_a_kill_kept_from_the_state_is_not_noted_as_done(project):
    project.deploy("""
variable "release" {}
resource "terraform_data" "first" { triggers_replace = var.release }
resource "terraform_data" "killer" {
  triggers_replace = terraform_data.first.id
  provisioner "local-exec" { command = "test ! -e ../fail || kill -9 $PPID" }
}
""")
    fail_as_a_pipeline(project)

    resumed = on_a_new_runner(project, keep=["tfplan"]).tfmend(*STEP)

    assert (resumed.returncode, project.is_settled) == (0, True), resumed.stderr


def test_a_replace_flag_that_was_cut_off_is_not_promised_to_the_next_apply(project):
    project.deploy(NOTHING_TO_LOSE + resource("late", "depends_on = [terraform_data.gate]\n" + CREATES_FIRST))

    said = " ".join(failing(project, "-auto-approve", "-replace=terraform_data.late").stderr.split())

    assert "No later apply repeats the -replace of terraform_data.late." in said
    assert "The next `tfmend apply` replaces" not in said


def test_a_bare_plan_over_a_loss_is_refused_and_one_of_tfmend_goes_ahead(project):
    on_a_new_runner(fail_as_a_pipeline(project.deploy())).ok("plan", "-out=tfplan")
    assert [project.tfmend(*argv).returncode for argv in (STEP, ("apply", "tfplan"))] == [3, 1]

    assert on_a_new_runner(project).tfmend("plan", "-out=tfplan").returncode == 0
    result = on_a_new_runner(project, keep=["tfplan"]).tfmend(*STEP)
    assert (result.returncode, project.created, project.is_settled) == (0, STRANDED, True), result.stderr


@pytest.mark.parametrize("flags", [["-refresh-only"], ["-destroy"], ["-var=release=1"]], ids=lambda flags: flags[0])
def test_a_refresh_a_destroy_and_a_rollback_go_ahead(project, flags):
    on_a_new_runner(fail_as_a_pipeline(project.deploy())).ok("plan", "-out=tfplan", *flags)

    result = project.tfmend(*STEP)

    assert (result.returncode, note(project) is not None) == (0, flags == ["-refresh-only"]), result.stderr


def test_a_second_failure_carries_the_loss_on(project):
    on_a_new_runner(fail_as_a_pipeline(project.deploy()))
    failing(project, "-auto-approve")

    assert len(on_a_new_runner(project).report()["replace"]) == 5
    assert (project.tfmend("apply", "-auto-approve").returncode, project.created) == (0, STRANDED)


def test_a_bare_apply_removes_it_and_its_plan_still_shows_the_loss(project):
    on_a_new_runner(fail_as_a_pipeline(project.deploy())).ok("plan", "-out=tfplan")
    (project.folder / "apply.log").write_text(project.ok("apply", "tfplan"))
    before = state(project)

    assert [project.tfmend(*argv).returncode for argv in (("ci", "--taint"), STEP)] == [3, 3]
    assert (len(project.report()["replace"]), state(project)) == (5, before)


def test_accept_takes_an_address_out_and_the_last_removes_it(project):
    project.deploy().ok("plan", "-out=tfplan", "-target=terraform_data.settings")
    assert project.tfmend("apply", "tfplan").returncode == 0
    first, *rest = on_a_new_runner(project).report()["replace"]

    project.tfmend("accept", first)
    assert sorted(note(project)["replace"]) == sorted(rest)
    on_a_new_runner(project).tfmend("accept", *rest)
    assert note(project) is None


@pytest.mark.parametrize(
    ("fields", "words"), [({"serial": 1}, "damaged"), ({"format_version": 2}, "later tfmend")], ids=["damaged", "later"]
)
def test_a_note_that_cannot_be_read_is_never_taken_for_none(project, fields, words):
    edit_the_note(on_a_new_runner(fail_as_a_pipeline(project.deploy())), **fields)
    before = state(on_a_new_runner(project))

    for argv, code in ((("ci",), 1), (("resume", "--auto-approve"), 3), (("apply", "-auto-approve"), 1)):
        result = project.tfmend(*argv)
        assert (result.returncode, words in " ".join((result.stdout + result.stderr).split())) == (code, True)
    assert state(project) == before
    project.tfmend("accept")
    assert (note(project) is None) == (words == "damaged")


def test_a_large_loss_does_not_fill_the_next_plan(tmp_path):
    body = f"count = 150\ndepends_on = [terraform_data.gate]{triggered_by('settings')}"
    many = f'resource "terraform_data" "many" {{\n{body}\n}}'
    project = Project(tmp_path / "infra", require("tofu")).deploy(NOTHING_TO_LOSE + many)
    failing(project, "-auto-approve")

    printed = project.ok("plan", "-no-color").partition(NOTE)[2].partition("-> null")[0]
    assert (len(printed) < 1000, len(on_a_new_runner(project).report()["replace"])) == (True, 150)


@pytest.mark.parametrize("keeps_history", [True, False], ids=["history", "no history"])
def test_a_new_commit_makes_a_lost_update_or_names_it(project, cloud, keeps_history):
    with HttpBackend(keeps_history) as backend:
        project.env |= backend.env
        project.deploy(LOGIN + REMOTE).ok("plan", "-out=tfplan")
        cloud.fault = Fault("update", "denied_and_saved")
        assert (project.tfmend(*STEP).returncode, "swordfish" in str(state(project)["outputs"])) == (1, False)
        assert on_a_new_runner(project).tfmend("plan", "-out=tfplan").returncode == 0

        result = on_a_new_runner(project, keep=["tfplan"]).tfmend(*STEP)

        if keeps_history:
            assert (result.returncode, real(cloud), creates(cloud)["client"]) == (0, "swordfish-2", 2), result.stderr
            assert project.is_settled
        else:
            assert (result.returncode, "tfmend accept faulty_vm.login" in " ".join(result.stderr.split())) == (3, True)


def test_a_rerun_knows_of_a_create_that_had_no_answer(project, cloud):
    project.deploy(LOGIN).ok("plan", "-out=tfplan")
    cloud.fault = Fault("create", "rejected")
    assert project.tfmend(*STEP).returncode == 1

    assert on_a_new_runner(project, keep=["tfplan"]).tfmend(*STEP).returncode == 3
    project.tfmend(*STEP, "--handled", "orphans")
    assert (creates(cloud)["client"], project.is_settled) == (2, True)

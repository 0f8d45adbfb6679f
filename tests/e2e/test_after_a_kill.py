"""What a killed or timed-out run leaves, on real engines: a lock, an unsaved state, and objects outside the state."""

import json
import re
import shutil
import subprocess

import pytest

from tests.e2e.faults.cloud import Cloud, Fault
from tests.e2e.faults.http_backend import FOREIGN_LOCK, HttpBackend
from tests.e2e.faults.provider import REQUIRED_PROVIDERS, serve
from tests.e2e.project import CONFIGURATION, STRANDED
from tests.e2e.screen import ENTER, Screen
from tests.e2e.test_apply import ENCRYPTION
from tests.support import require
from tfmend.report.after_a_kill import UNLOCK_QUESTION

RESUME = ("resume", "--auto-approve")
HTTP_BACKEND = 'terraform {\nbackend "http" {}\n}\n'
TIMEOUT = "waiting for VM (first) create: timeout while waiting for state to become 'running' (timeout: 10m0s)"
TWO_VMS = """
resource "faulty_vm" "first" { name = "first" }
resource "faulty_vm" "second" {
  name = "second"
  link = faulty_vm.first.id
}
"""


class CloudWithErrors(Cloud):
    """Gives each fault the text in `error`."""

    error = None

    def apply(self, *args):
        values, error = super().apply(*args)
        return values, error and (self.error or error)

    def ids(self, operation):
        return [event.values["id"] for event in self.ledger if event.operation == operation]


@pytest.fixture
def backend(project):
    with HttpBackend() as backend:
        project.env |= backend.env
        yield backend


@pytest.fixture
def cloud(project):
    with serve(cloud := CloudWithErrors()) as env:
        project.env |= env
        yield cloud


def output_of(result):
    return result.stdout + result.stderr


def flag_in(result, flag):
    """The value of the flag in the command that tfmend printed last."""
    return re.findall(rf"{flag}\s+([\w-]+)", output_of(result))[-1]


def ids_in(state):
    return {
        (resource["name"], instance.get("index_key")): instance["attributes"]["id"]
        for resource in json.loads(state)["resources"]
        for instance in resource["instances"]
    }


def initialised(project, configuration=TWO_VMS):
    (project.folder / "main.tf").write_text(REQUIRED_PROVIDERS + HTTP_BACKEND + configuration)
    project.ok("init")
    return project


def fail_with_a_log(project, *args):
    result = project.run(*args)
    assert result.returncode == 1, output_of(result)
    (project.folder / "apply.log").write_text(output_of(result), encoding="utf-8")


def locked_after_a_failure(project, backend):
    project.deploy(HTTP_BACKEND + CONFIGURATION).fail()
    return backend.hold_lock()


def kill_with_a_log(project, cloud, *args):
    """Run the engine until the cloud's fault kills it."""
    with (
        (project.folder / "apply.log").open("w") as log,
        subprocess.Popen([project.engine, *args], cwd=project.folder, env=project.env, stdout=log, stderr=log) as run,
    ):
        cloud.signal_engine = run.send_signal


def kill_in_the_second_create(project, cloud):
    """The log shows the first VM created and the second begun. Both exist, and the state has neither."""
    initialised(project).ok("plan", "-out=tfplan")
    cloud.fault = Fault("create", "sigkill_after", "second")
    kill_with_a_log(project, cloud, "apply", "tfplan")
    return cloud.ids("create")


def test_only_the_id_of_a_dead_lock_releases_it(project, backend):
    lock = locked_after_a_failure(project, backend)

    for flags in ((), ("--unlock", "0" + lock[1:])):
        stopped = project.tfmend(*RESUME, *flags)
        assert (stopped.returncode, flag_in(stopped, "--unlock")) == (3, lock), output_of(stopped)
        assert (backend.lock, project.created) == (FOREIGN_LOCK, {})
    finished = project.tfmend(*RESUME, "--unlock", lock)

    assert (finished.returncode, backend.lock, project.created) == (0, None, STRANDED), output_of(finished)


def test_a_lock_that_another_run_takes_during_the_search_is_not_released(project, backend, cloud):
    kill_in_the_second_create(project, cloud)
    cloud.before_a_run = backend.hold_lock

    stopped = project.tfmend(*RESUME, "--unlock", backend.lock["ID"], "--handled", "orphans")

    assert (stopped.returncode, backend.lock, len(cloud.ledger)) == (3, FOREIGN_LOCK, 2), output_of(stopped)


def test_a_retry_names_the_holder_and_the_flag_before_it_waits(project, backend):
    lock = locked_after_a_failure(project, backend)

    result = project.tfmend(*RESUME, "--retry", "1", "--retry-wait", "0")

    before, waited, _ = " ".join(output_of(result).split()).partition("Retry 1 of 1")
    assert (result.returncode, bool(waited), backend.lock) == (3, True, FOREIGN_LOCK), output_of(result)
    assert FOREIGN_LOCK["Who"] in before and f"--unlock {lock}" in before


def test_a_person_at_a_terminal_decides_on_the_lock(project, backend):
    locked_after_a_failure(project, backend)

    declined = Screen(project.folder, project.env, "resume").answer(UNLOCK_QUESTION, "no" + ENTER)
    assert (declined.end(), backend.lock) == (3, FOREIGN_LOCK)
    assert FOREIGN_LOCK["Who"] in declined.output

    agreed = Screen(project.folder, project.env, "resume").answer(UNLOCK_QUESTION, "yes" + ENTER)
    agreed.answer("perform these actions", "yes" + ENTER)
    assert (agreed.end(), backend.lock, project.created) == (0, None, STRANDED)


def test_the_wizard_asks_about_the_lock(project, backend):
    locked_after_a_failure(project, backend)

    screen = Screen(project.folder, project.env, "wizard")
    for prompt, keys in [("Replace which", ENTER), (UNLOCK_QUESTION, "y" + ENTER), ("Apply this plan?", "y" + ENTER)]:
        screen.answer(prompt, keys)

    assert (screen.end(), backend.lock, project.created) == (0, None, STRANDED)


@pytest.mark.parametrize("way", ["block", "command"])
def test_resume_goes_on_from_an_import_by_the_user(project, backend, cloud, way):
    first, second = kill_in_the_second_create(project, cloud)
    stopped = project.tfmend(*RESUME, "--unlock", lock := backend.lock["ID"])
    assert (stopped.returncode, backend.lock["ID"]) == (3, lock)  # The provider cannot look for the second VM.

    if way == "block":
        (project.folder / "imports.tf").write_text(f'import {{\nto = faulty_vm.second\nid = "{second}"\n}}\n')
    else:
        project.ok("force-unlock", "-force", lock)
        project.ok("import", "faulty_vm.second", second)
    finished = project.tfmend(*RESUME, *(("--unlock", lock) if way == "block" else ()))

    assert finished.returncode == 0, output_of(finished)
    assert ids_in(backend.state) == {("first", None): first, ("second", None): second}
    assert (len(cloud.ledger), list(project.folder.glob("tfmend_generated*"))) == (2, [])


def test_an_object_that_another_address_holds_is_not_offered(project, backend, cloud):
    """With one bucket at two addresses, removing either block would destroy the other's bucket."""
    initialised(project, 'resource "faulty_bucket" "old" { name = "logs" }').ok("apply", "-auto-approve")
    cloud.fault, cloud.error = Fault("create", "rejected"), "The resource 'logs' already exists"
    both = 'resource "faulty_bucket" "old" { name = "logs" }\nresource "faulty_bucket" "new" { name = "logs" }'
    initialised(project, both).ok("plan", "-out=tfplan")
    fail_with_a_log(project, "apply", "tfplan")

    stopped = project.tfmend(*RESUME)

    assert (stopped.returncode, "--adopt" in output_of(stopped)) == (3, False), output_of(stopped)
    assert ids_in(backend.state) == {("old", None): "logs"}


@pytest.mark.parametrize(("flag", "replaced"), [("--exclude", 0), ("--allow", 1)])
@pytest.mark.parametrize("runner", ["same", "new"])
def test_a_create_that_timed_out_is_kept_or_replaced_only_on_request(project, backend, cloud, runner, flag, replaced):
    initialised(project).ok("plan", "-out=tfplan")
    cloud.fault, cloud.error = Fault("create", "partial", "first"), TIMEOUT
    if runner == "same":
        fail_with_a_log(project, "apply", "tfplan")
    else:  # Only the note in the state says that the create timed out.
        assert project.tfmend(*RESUME, "--plan", "tfplan").returncode == 1
        shutil.rmtree(project.folder / ".tfmend")
    (slow,) = cloud.ids("create")
    resume = (*RESUME, "--plan", "tfplan", *(("--log", "apply.log") if runner == "same" else ()))

    stopped = project.tfmend(*resume)
    assert (stopped.returncode, len(cloud.ledger)) == (3, 1), output_of(stopped)
    finished = project.tfmend(*resume, flag, "faulty_vm.first")

    assert finished.returncode == 0, output_of(finished)
    assert (cloud.ids("delete"), len(cloud.objects), project.is_settled) == ([slow] * replaced, 2, True)


def test_a_tainted_object_is_not_replaced_by_a_create_under_its_own_name(project, backend, cloud):
    bucket_and_user = """
resource "faulty_bucket" "logs" { name = "logs" }
resource "faulty_vm" "user" {
  name       = "user"
  depends_on = [faulty_bucket.logs]
  lifecycle { create_before_destroy = true }
}
"""
    initialised(project, bucket_and_user).ok("plan", "-out=tfplan")
    cloud.fault = Fault("create", "partial", "logs")
    fail_with_a_log(project, "apply", "tfplan")

    stopped = project.tfmend(*RESUME)
    assert (stopped.returncode, "under the same name" in " ".join(output_of(stopped).split())) == (3, True)
    finished = project.tfmend(*RESUME, "--exclude", "faulty_bucket.logs")

    assert finished.returncode == 0, output_of(finished)
    assert (cloud.ids("delete"), len(cloud.objects), project.is_settled) == ([], 2, True)


def test_an_approved_replacement_that_creates_first_under_its_own_name_is_finished(project, backend, cloud):
    bucket = 'resource "faulty_bucket" "logs" {\n name = "logs"\n lifecycle { create_before_destroy = true }\n}\n'
    initialised(project, bucket).ok("apply", "-auto-approve")
    project.ok("plan", "-out=tfplan", "-replace=faulty_bucket.logs")
    cloud.fault = Fault("create", "partial", "logs")
    fail_with_a_log(project, "apply", "tfplan")

    finished = project.tfmend(*RESUME, "--handled", "deposed")

    assert finished.returncode == 0, output_of(finished)


@pytest.mark.parametrize(("targets", "left"), [((), []), (("-target=faulty_vm.first",), ["other"])])
def test_a_failed_destroy_is_finished_from_its_log(project, backend, cloud, targets, left):
    initialised(project, TWO_VMS + 'resource "faulty_vm" "other" { name = "other" }').ok("apply", "-auto-approve")
    cloud.fault = Fault("delete", "rejected", "first")
    fail_with_a_log(project, "destroy", "-auto-approve", *targets)

    finished = project.tfmend(*RESUME)

    assert finished.returncode == 0, output_of(finished)
    assert ([each["name"] for each in cloud.objects.values()], len(cloud.ids("create"))) == (left, 3)


def test_a_killed_destroy_keeps_its_targets(project, backend, cloud):
    initialised(project, TWO_VMS + 'resource "faulty_vm" "other" { name = "other" }').ok("apply", "-auto-approve")
    cloud.fault = Fault("delete", "sigkill_before", "first")
    kill_with_a_log(project, cloud, "destroy", "-auto-approve", "-target=faulty_vm.first")

    finished = project.tfmend(*RESUME, "--unlock", backend.lock["ID"])

    assert finished.returncode == 0, output_of(finished)
    assert [each["name"] for each in cloud.objects.values()] == ["other"]


@pytest.mark.parametrize("pusher", ["tfmend", "user"])
def test_the_unsaved_state_of_a_first_apply_is_pushed_and_then_followed(project, backend, cloud, pusher):
    initialised(project).ok("plan", "-out=tfplan")
    backend.refuse_writes, cloud.fault = True, Fault("create", "rejected", "second")
    cloud.error = "AccessDenied: not authorized"
    fail_with_a_log(project, "apply", "tfplan")
    backend.refuse_writes = False
    if pusher == "user":
        project.ok("state", "push", "errored.tfstate")

    for _ in range(2):  # The second time, the backend's state has grown past errored.tfstate.
        finished = project.tfmend(*RESUME)
        assert finished.returncode == 0, output_of(finished)

    assert list(ids_in(backend.state).values()) == cloud.ids("create") and len(cloud.ledger) == 2
    assert [path.name for path in project.folder.glob("*.tfstate*")] == ["errored.tfstate"]


@pytest.mark.parametrize("engine", ["tofu"])
@pytest.mark.parametrize("source", ["literal", "environment", "flag"])
def test_an_encrypted_unsaved_state_is_pushed(project, backend, cloud, engine, source):
    require(engine)
    passphrase, encryption = "made up for this test alone", ENCRYPTION
    flags = (f"-var=passphrase={passphrase}",) if source == "flag" else ()
    if source != "literal":
        encryption = ENCRYPTION.replace(f'"{passphrase}"', "var.passphrase") + 'variable "passphrase" {}\n'
        project.env |= {"TF_VAR_passphrase": passphrase}
    initialised(project, encryption + TWO_VMS).ok("apply", "-auto-approve", "-target=faulty_vm.first")
    project.ok("plan", "-out=tfplan")
    backend.refuse_writes = True
    fail_with_a_log(project, "apply", "tfplan")
    backend.refuse_writes = False
    assert b"encrypted_data" in (project.folder / "errored.tfstate").read_bytes()
    if flags:
        del project.env["TF_VAR_passphrase"]

    finished = project.tfmend(*RESUME, *(("--", *flags) if flags else ()))

    assert finished.returncode == 0, output_of(finished)
    assert (len(cloud.ledger), b"encrypted_data" in backend.state) == (2, True)
    assert project.is_settled_with(*flags)
    in_the_clear = [
        path for path in project.folder.rglob("*") if path.is_file() and b'"instances"' in path.read_bytes()
    ]
    assert in_the_clear == []

"""Retries on real engines. `python -m tests.e2e.finishing` runs as many seeds as you like."""

import json
import signal

import pexpect
import pytest

from tests.e2e.finishing.scenario import run_finishing
from tests.e2e.project import CONFIGURATION, STRANDED
from tests.support import TFMEND, run

FAILS_ONCE = CONFIGURATION.replace("test ! -e ../fail", "! rm ../fail")
APPLY = ("apply", "-auto-approve")
RETRY = ("--retry", "2", "--retry-on", "provisioner")


def about_to_fail(project, configuration=FAILS_ONCE):
    project.deploy(configuration).beside("fail").touch()
    return project


def test_a_retry_pays_what_the_failure_lost_and_stdout_stays_events(project):
    result = about_to_fail(project).tfmend(*APPLY, "-json", *RETRY, "--retry-wait", "0")

    events = [json.loads(line)["type"] for line in result.stdout.splitlines()]
    assert (result.returncode, project.created, "plan" in project.kept) == (0, STRANDED, False)
    assert "apply_errored" in events and result.stderr.count("Retry 1 of 2") == 1


def test_the_stand_in_takes_its_retries_from_the_environment(project):
    env = project.env | {"TFMEND_RETRY": "1", "TFMEND_RETRY_ON": "provisioner", "TFMEND_RETRY_WAIT": "0"}

    result = run(f"tfmend-{project.engine}", *APPLY, cwd=about_to_fail(project).folder, env=env)

    assert (result.returncode, project.created) == (0, STRANDED)


@pytest.mark.parametrize(("flags", "retries"), [(("--retry", "2"), 0), (RETRY, 2)])
def test_it_retries_only_what_may_pass_and_only_so_often(project, flags, retries):
    result = about_to_fail(project, CONFIGURATION).tfmend(*APPLY, *flags, "--retry-wait", "0")

    assert (result.returncode, result.stderr.count(" of 2 in "), project.created) == (1, retries, {})


def test_ctrl_c_ends_the_pause(project):
    arguments = [*APPLY, *RETRY, "--retry-wait", "600"]
    child = pexpect.spawn(TFMEND, arguments, cwd=about_to_fail(project).folder, env=project.env, timeout=120)
    child.expect("Retry 1 of 2")
    child.kill(signal.SIGINT)
    child.expect(pexpect.EOF)

    assert (child.wait(), project.created, len(project.report()["replace"])) == (1, {}, 5)


@pytest.mark.parametrize(
    ("seed", "count"),
    [
        pytest.param(1, "done", id="only a deposed object shows a replacement, and resume deletes that"),
        pytest.param(8, "done", id="a new target narrows a resource that the plan had whole"),
        pytest.param(77, "owed", id="an update failed and was saved, and the log is gone"),
        pytest.param(10, "faults in retries", id="three throttles in a row"),
        pytest.param(180, "owed", id="an accepted unknown is new, so its noted dependents are still lost"),
        pytest.param(216, "failed recoveries", id="a killed recovery has made a noted replacement under the same id"),
    ],
)
def test_the_plan_is_finished_and_nothing_else_is_done(engine, tmp_path, seed, count):
    outcome = run_finishing(seed, engine, tmp_path)

    assert outcome.problems == [], f"{outcome.story}: see {tmp_path / 'transcript.txt'}"
    assert outcome.counts[count] > 0  # a change to the generator can leave a seed with nothing to prove

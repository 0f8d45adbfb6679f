"""The shell steps of docs/recipes/: after a failure or a cancel, a re-run on a fresh runner pays the debt once."""

import re
import shutil

import pytest
import yaml

from tests.e2e.action import action_step, recipe_steps
from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.pipeline import OWED, Fault, Pipeline, Step
from tests.support import ROOT, environment, require

RECIPES = ROOT / "docs" / "recipes"


def recipe(name):
    return yaml.safe_load((RECIPES / name).read_text())


def github_with_taint(top):
    return [], recipe_steps(top, comment=False)


def github(top):
    def step(each):
        if "run" in each:
            return Step(("bash", "-ec", each["run"]))
        return action_step(top, each["with"] | {"comment": False})._replace(always="if" in each)

    return [
        [step(each) for each in job["steps"] if "run" in each or "tfmend" in each["uses"]]
        for job in recipe("github-actions.yml")["jobs"].values()
    ]


def gitlab(_):
    file = recipe("gitlab-ci.yml")
    return [
        [
            Step(("bash", "-ec", "\n".join(file[job][part])), part == "after_script", env=file["variables"])
            for part in ("script", "after_script")
            if part in file[job]
        ]
        for job in ("plan", "apply")
    ]


def atlantis(top):
    """The project pins a version, and the `terraform` on PATH is another, which would refuse its plan."""
    workflow, programs = recipe("atlantis.yml")["workflows"]["tfmend"], top / "bin"
    programs.mkdir()
    (programs / "terraform1.2.3").symlink_to(shutil.which("terraform"))
    (programs / "terraform").symlink_to(shutil.which("false"))
    (_, setting, planning), (_, *applying) = workflow["plan"]["steps"], workflow["apply"]["steps"]
    export = "export {name}=$({command}); ".format(**setting["env"])
    scripts = ["terraform1.2.3 init", *(export + step["run"] for step in (planning, *applying))]
    env = {
        "PLANFILE": str(top / "checkout" / "infra" / "default.tfplan"),
        "WORKSPACE": "default",
        "COMMENT_ARGS": ",".join(re.sub(".", r"\\\g<0>", word) for word in ("-var", "release=2", "-lock-timeout=1s")),
        "ATLANTIS_TERRAFORM_DISTRIBUTION": "terraform",
        "ATLANTIS_TERRAFORM_VERSION": "1.2.3",
        "PATH": f"{programs}:{environment()['PATH']}",
    }
    return [], [Step(("sh", "-c", script), folder="infra", env=env) for script in scripts]


def azure(_):
    file = recipe("azure-pipelines.yml")
    return [
        [
            Step(("bash", "-c", step["bash"]), step.get("condition") == "always()", env=file["variables"])
            for step in job["steps"]
            if "bash" in step
        ]
        for job in file["jobs"]
    ]


def jenkins(_):
    text = (RECIPES / "Jenkinsfile").read_text()
    env = dict(re.findall(r"(\w+) = '(.*)'", text))
    return [
        [
            Step(("sh", "-ec", found[1]), "always {" in part[: found.start()], env=env)
            for found in re.finditer(r"\bsh '(.*)'", part)
        ]
        for part in text.split("stage('Apply')")
    ]


def terragrunt(_):
    require("terragrunt")
    require("tofu")
    return [], [Step(("touch", "infra/terragrunt.hcl")), Step(("bash", RECIPES / "terragrunt.sh"))]


# Each gives the steps of its plan job, if it has one, and of its apply job.
CANCELS = {
    github_with_taint: Fault.CANCEL_OF_THE_STEP,
    github: Fault.CANCEL_OF_THE_STEP,
    gitlab: Fault.CANCEL_OF_EVERY_PROCESS,
    atlantis: Fault.CANCEL_OF_THE_STEP,
    azure: Fault.CANCEL_OF_THE_STEP,
    jenkins: Fault.CANCEL_OF_EVERY_PROCESS,
    terragrunt: Fault.CANCEL_OF_THE_GROUP,
}


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    require("terraform")
    with HttpBackend() as backend:
        Pipeline(tmp_path_factory.mktemp("first"), backend).deploy()
    return backend.state


@pytest.fixture
def pipeline(tmp_path, first_release):
    with HttpBackend() as backend:
        backend.state = first_release
        yield Pipeline(tmp_path, backend)


@pytest.mark.parametrize("is_cancelled", [False, True], ids=["failure", "cancel"])
@pytest.mark.parametrize("system", CANCELS)
def test_a_rerun_pays_the_debt(pipeline, system, is_cancelled):
    planning, steps = system(pipeline.top)
    if planning:
        assert not any(pipeline.job(planning)), pipeline.output
        pipeline.upload_the_plan()

    codes = pipeline.job(steps, CANCELS[system] if is_cancelled else Fault.FAILURE)
    assert (any(codes), pipeline.take_ledger()) == (True, {}), pipeline.output

    codes = pipeline.job(steps)
    assert (any(codes), pipeline.take_ledger()) == (False, OWED), pipeline.output


@pytest.mark.parametrize("system", [github, gitlab, azure, jenkins])
def test_a_new_commit_after_a_failure_makes_what_was_lost(pipeline, system):
    planning, steps = system(pipeline.top)
    for fault in (Fault.FAILURE, Fault.NONE):
        assert not any(pipeline.job(planning)), pipeline.output
        pipeline.upload_the_plan()
        codes = pipeline.job(steps, fault)

    assert (any(codes), pipeline.take_ledger()) == (False, OWED), pipeline.output


def test_a_rerun_stays_red_while_the_fault_lasts(pipeline):
    _, steps = github_with_taint(pipeline.top)

    assert [pipeline.job(steps, fault)[2:] for fault in (Fault.FAILURE, Fault.FAILURE, Fault.NONE)] == [
        [1, 0],
        [1, 0],
        [0, 0],
    ]
    assert pipeline.take_ledger() == OWED


def test_without_taint_the_action_fails_and_no_rerun_pays(pipeline):
    steps = recipe_steps(pipeline.top, comment=False, taint=False)

    assert pipeline.job(steps, Fault.FAILURE) == [0, 0, 1, 3]
    assert "::error file=infra/main.tf,line=" in pipeline.output
    assert (pipeline.job(steps[:3]), pipeline.take_ledger()) == ([0, 0, 0], {})


def test_what_prevent_destroy_keeps_from_a_taint_fails_the_job(pipeline):
    protect = Step(("sed", "-i.old", "s/create_before_destroy/prevent_destroy/", "infra/main.tf"))
    _, (init, plan, apply, action) = github_with_taint(pipeline.top)
    targeted = plan._replace(env=plan.env | {"TF_CLI_ARGS_plan": "-target=terraform_data.settings"})

    assert pipeline.job([protect, init, targeted, apply, action]) == [0, 0, 0, 0, 3], pipeline.output
    assert "Not tainted, since prevent_destroy" in pipeline.output


@pytest.mark.parametrize("system", [github, gitlab, azure])
def test_the_plan_is_uploaded_only_once_it_is_encrypted(pipeline, system):
    planning, _ = system(pipeline.top)
    assert not any(pipeline.job(planning))
    pipeline.upload_the_plan()
    assert [content[:8] for content in pipeline.artifacts.values()] == [b"Salted__"]

    pipeline.artifacts.clear()
    pipeline.env["PLAN_KEY"] = ""
    assert (pipeline.job(planning)[-1], (pipeline.checkout / "infra/tfplan.enc").exists()) == (1, False)

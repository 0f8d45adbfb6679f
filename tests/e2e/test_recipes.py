"""The shell steps of docs/recipes/, against a real failed apply."""

import json

import pytest
import yaml

from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.project import CONFIGURATION, STRANDED, Project
from tests.support import ROOT, environment, require, run

RECIPES = ROOT / "docs" / "recipes"


def recipe(name):
    return yaml.safe_load((RECIPES / name).read_text())


def about_to_fail(tmp_path, engine):
    project = Project(tmp_path / "infra", require(engine)).deploy()
    del project.env["TFMEND_ENGINE"]
    project.beside("fail").touch()
    return project


def test_github_actions(engine, tmp_path):
    project = about_to_fail(tmp_path, engine)
    env = project.env | {
        "ENGINE": engine,
        "EVIDENCE_KEY": "k",
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": str(tmp_path),
    }
    env |= {"GITHUB_OUTPUT": str(tmp_path / "outputs"), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    steps = [
        step
        for step in recipe("github-actions.yml")["jobs"]["apply"]["steps"]
        if "run" in step and step.get("id") != "install"
    ]

    results = [run("bash", "-eo", "pipefail", "-c", step["run"], cwd=project.folder, env=env) for step in steps]

    assert [each.returncode for each in results] == [0, 1, 3, 0]
    assert "::error file=infra/main.tf,line=" in results[2].stdout
    assert "count=5\n" in (tmp_path / "outputs").read_text()
    assert (project.folder / "evidence.tgz.enc").stat().st_size > 0
    project.beside("fail").unlink()
    assert run("sh", "tfmend-report/recovery.sh", cwd=project.folder, env=env).returncode == 0
    project.ok("apply", "recovery.tfplan")
    assert project.created == STRANDED


@pytest.mark.parametrize(("fails", "code"), [(True, 3), (False, 0)])
def test_gitlab(tmp_path, fails, code):
    project = about_to_fail(tmp_path, "terraform")
    if not fails:
        project.beside("fail").unlink()

    result = run("bash", "-ec", "\n".join(recipe("gitlab-ci.yml")["apply"]["script"]), cwd=tmp_path, env=project.env)

    assert (result.returncode, (project.folder / "tfplan").exists()) == (code, fails)
    assert (project.folder / "tfmend-report" / "junit.xml").exists()


def test_atlantis(tmp_path):
    project = about_to_fail(tmp_path, "terraform")
    project.ok("plan", "-out=default.tfplan")
    (step,) = recipe("atlantis.yml")["workflows"]["tfmend"]["apply"]["steps"]

    result = run(
        "sh",
        "-c",
        step["run"],
        cwd=project.folder,
        env=project.env | {"PLANFILE": str(project.folder / "default.tfplan")},
    )

    assert (result.returncode, result.stdout.splitlines()[-1].count("-replace=")) == (3, 5)


def test_terragrunt_run_all(tmp_path):
    env = environment(TG_TF_PATH=require("tofu"), TF_VAR_release="1")
    with HttpBackend() as good, HttpBackend() as bad:
        for name, backend in (("good", good), ("bad", bad)):
            (tmp_path / name / "unit").mkdir(parents=True)
            (tmp_path / name / "unit" / "terragrunt.hcl").write_text("")
            settings = f'terraform {{\n  backend "http" {{ address = "{backend.url}" }}\n}}\n'
            (tmp_path / name / "unit" / "main.tf").write_text(
                CONFIGURATION.replace("../", f"{tmp_path / name}/") + settings
            )
        assert (
            run(
                require("terragrunt"), "run", "--all", "--non-interactive", "--", "apply", cwd=tmp_path, env=env
            ).returncode
            == 0
        )
        (tmp_path / "bad" / "fail").touch()

        result = run("bash", RECIPES / "terragrunt.sh", cwd=tmp_path, env=env | {"TF_VAR_release": "2"})

    assert result.returncode == 3, result.stderr
    reports = {
        name: json.loads((tmp_path / "tfmend-report" / name / "unit" / "report.json").read_text())
        for name in ("good", "bad")
    }
    assert (reports["good"]["retry_is_safe"], len(reports["bad"]["replace"])) == (True, 5)

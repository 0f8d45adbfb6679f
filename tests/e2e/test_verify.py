import json
import shutil

import pytest

from tests.e2e.project import CONFIGURATION, Project, resource, triggered_by
from tests.support import require


def problems(project, *plan_args, flags=()):
    project.ok("plan", *plan_args, "-out=recovery.tfplan")
    result = project.tfmend("verify", "recovery.tfplan", "--format", "json", *flags)
    found = json.loads(result.stdout)["problems"]
    assert result.returncode == (3 if found else 0)
    return {(each["kind"], (each["address"] or "").removeprefix("terraform_data.")) for each in found}


def test_what_verify_objects_to(project):
    project.deploy(CONFIGURATION + resource("early", triggered_by("settings"))).fail()
    right = ["-parallelism=1", *(f"-replace={address}" for address in project.report()["replace"])]
    typo = [flag.replace("plain", "plian") for flag in right]

    assert problems(project, *right) == set()
    assert "It will replace 6" in project.tfmend("verify", "recovery.tfplan").stdout.replace("\n", " ")
    assert problems(project, *typo) == {("omitted", 'worker["plain"]')}
    assert problems(project, *typo, flags=["--exclude", 'terraform_data.worker["plain"]']) == set()
    assert problems(project, *right, "-replace=terraform_data.early") == {("repeated", "early")}
    assert problems(project, *right, "-replace=terraform_data.bystander") == {("unexplained", "bystander")}
    assert (
        problems(project, *right, "-replace=terraform_data.bystander", flags=["--allow", "terraform_data.bystander"])
        == set()
    )
    assert problems(project, *right, "-var=release=2", "-var=token=none") == set()
    assert problems(project, *right, "-var=token=other") == {("variables", "")}
    assert ("unexplained", "bystander") in problems(project, "-destroy")

    shutil.copy(project.folder / "tfplan", project.beside("old.tfplan"))
    assert "Plan again" in project.tfmend("verify", "../old.tfplan").stdout
    project.ok("workspace", "new", "other")
    assert problems(project, flags=["--plan", "tfplan"]) == {("workspace", ""), ("lineage", "")}


@pytest.fixture
def three_lost_with_sixty_dependents(tmp_path):
    head = CONFIGURATION.partition('resource "terraform_data" "worker"')[0]
    lost = resource("lost", "count = 3\ndepends_on = [terraform_data.gate]" + triggered_by("settings"))
    fan = f'resource "terraform_data" "fan" {{\ncount = 60{triggered_by("lost")}\n}}\n'
    return Project(tmp_path / "infra", require("tofu")).deploy(head + lost + fan).fail()


def test_the_race_is_caught_and_the_generated_plan_avoids_it(three_lost_with_sixty_dependents):
    project = three_lost_with_sixty_dependents
    flags = [f"-replace=terraform_data.lost[{index}]" for index in range(3)]
    project.env["GOMAXPROCS"] = "8"  # a race needs threads, however few cores there are

    raced = next(filter(None, (problems(project, *flags, "-parallelism=60") for _ in range(60))))
    assert {kind for kind, _ in raced} == {"dropped"}

    # With only the three flags, the generated plan still fires all sixty triggers, and --exclude then stops the run.
    only_the_three = [word for index in range(60) for word in ("--exclude", f"terraform_data.fan[{index}]")]
    assert (project.recover(*only_the_three).returncode, project.created) == (3, {})
    generated = project.tfmend("verify", "recovery.tfplan", "--format", "json")
    assert json.loads(generated.stdout)["problems"] == []

    assert project.recover().returncode == 0
    assert [each["verdict"] for each in project.report()["replacements"]] == ["done"] * 63

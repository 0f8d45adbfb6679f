import pytest

from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.project import CONFIGURATION, STRANDED, Project
from tests.e2e.screen import CTRL_C, DOWN, ENTER, Screen
from tests.story import LAST
from tests.support import environment, require, run

TO_THE_PLAN = [("Any -var", ENTER), ("Replace which", ENTER), ("How?", ENTER), ("What now?", DOWN * 2 + ENTER)]


def wizard(project, answers, *args):
    screen = Screen(project.folder, project.env, *args)
    for prompt, keys in answers:
        screen.answer(prompt, keys)
    return screen


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("how", "question"), [(ENTER, "Apply this plan?"), (DOWN + ENTER, "Taint 5 instances")], ids=["replace", "taint"]
)
def test_a_whole_recovery(project, how, question):
    answers = [*TO_THE_PLAN[:2], ("How?", how), TO_THE_PLAN[3], (question, "y" + ENTER)]
    screen = wizard(project.deploy().fail(), answers)

    assert screen.end() == 0
    assert "Apply complete!" in screen.output and "Nothing is owed." in screen.text
    assert project.created == STRANDED
    assert "plan" not in project.kept


def test_ctrl_c_at_any_prompt_and_the_default_answer_change_nothing(tmp_path):
    project = Project(tmp_path / "infra", require("tofu")).deploy().fail()
    before, prompts = snapshot(tmp_path), [*TO_THE_PLAN, ("Apply this plan?", ENTER)]

    for number, (prompt, _) in enumerate(prompts):
        assert wizard(project, [*prompts[:number], (prompt, CTRL_C)], "wizard").end() == 130
    assert wizard(project, prompts, "wizard").end() == 0
    assert snapshot(tmp_path) == before


def test_it_asks_for_the_evidence_and_settles_a_risk_with_a_fresh_plan(project):
    (project.deploy().fail().folder / "apply.log").unlink()
    (project.folder / "tfplan").rename(project.beside("failed.tfplan"))
    answers = [
        ("The saved plan", "../failed.t"),
        ("failed.tfplan", "\t"),
        ("../failed.tfplan", ENTER * 2),
        ("The apply's log", ENTER),
        ("The state", ENTER),
        ("Any -var", ENTER),
    ]
    answers += [("settle 5 at risk", "y" + ENTER), *TO_THE_PLAN[1:3], ("What now?", DOWN + ENTER), ("Save as", ENTER)]
    screen = wizard(project, answers, "wizard")

    assert (screen.end(), "5 replacements are lost" in screen.output) == (0, True)
    assert run("sh", "recovery.sh", cwd=project.folder, env=project.env).returncode == 0
    assert (project.folder / "recovery.tfplan").exists() and not project.created


def test_unknowns_and_500_instances_at_80_columns(story):
    story.resource("cloud_vm.t", ["update"], size="large").updated("cloud_vm.t", size="large")
    for number in range(500):
        story.resource(f'cloud_vm.d["{"a-long-key-" * 8}{number:03}"]', LAST, triggers="cloud_vm.t")
    for name in "abc":
        story.resource(f"cloud_vm.{name}", LAST, triggers="cloud_vm.t", id=name * 3)
    screen = Screen(story.write(), environment(), "wizard")

    screen.answer("settle 500 at risk", ENTER)
    screen.answer("Unknown 1 of 3", DOWN + ENTER).answer("Unknown 2 of 3", DOWN * 3 + ENTER).answer(
        "Replace which of 501", " "
    )
    assert 'key-000"]  at risk' in screen.text and "Replace which" in screen.text
    screen.answer("Replace which", ENTER).answer("How?", ENTER).answer("500 instances to replace", ENTER)

    assert screen.end() == 0
    planned = screen.output.partition("tofu plan")[2].partition("-out")[0]
    assert [each in planned for each in ("key-000", "key-001", "cloud_vm.a ", "cloud_vm.b ")] == [
        False,
        True,
        True,
        False,
    ]


def test_the_failed_plans_variables_need_no_typing(project):
    (project.deploy().folder / "terraform.tfvars").unlink()
    screen = wizard(project.fail("-var=release=3"), [*TO_THE_PLAN, ("Apply this plan?", "y" + ENTER)])

    assert (screen.end(), project.created, project.value("settings")) == (0, STRANDED, 3)


@pytest.mark.parametrize("fail", [Project.fail, Project.fail_with_only_a_log])
def test_a_var_that_overrode_a_file_can_be_given_again_after_the_check(project, fail):
    project.deploy().release(1)
    fail(project, "-var=release=2")
    again = [
        ("Plan again with other", "y" + ENTER),
        ("Any -var", "-var=release=2" + ENTER),
        ("Apply this plan?", "y" + ENTER),
    ]

    assert (wizard(project, [*TO_THE_PLAN, *again]).end(), project.created) == (0, STRANDED)


def test_an_unsaved_state_is_pushed_only_after_its_own_yes(project):
    with HttpBackend() as backend:
        project.env |= backend.env
        project.deploy(CONFIGURATION + 'terraform {\n  backend "http" {}\n}\n')
        stale, backend.refuse_writes = backend.state, True
        project.fail()
        backend.refuse_writes = False

        assert (wizard(project, [*TO_THE_PLAN, ("push errored.tfstate?", ENTER)]).end(), backend.state) == (0, stale)
        screen = wizard(
            project, [*TO_THE_PLAN, ("push errored.tfstate?", "y" + ENTER), ("Apply this plan?", "y" + ENTER)]
        )

        assert (screen.end(), project.created) == (0, STRANDED)
        assert "Nothing is owed." in screen.text

import pytest

from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.project import CONFIGURATION, STRANDED, Project
from tests.e2e.screen import CTRL_C, DOWN, ENTER, Screen
from tests.story import LAST
from tests.support import ROOT, environment, require

YES = "y" + ENTER
TO_THE_PLAN = [("Replace which of these", ENTER)]


def wizard(project, answers, *args):
    screen = Screen(project.folder, project.env, *args)
    for prompt, keys in answers:
        screen.answer(prompt, keys)
    return screen


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def release(project):
    """The example in examples/release, after its apply has failed and lost one replacement."""
    project.deploy((ROOT / "examples" / "release" / "main.tf").read_text().replace("-e outage", "-e ../fail"))
    return project.fail()


def test_one_lost_replacement_takes_two_questions(release):
    screen = wizard(release, [("Replace terraform_data.deployment?", YES), ("Apply this plan?", YES)])

    assert (screen.end(), release.report()["replace"]) == (0, [])
    assert "Nothing is left to do." in screen.text


def test_after_a_no_it_says_what_stays_and_how_to_accept_it(release):
    screen = wizard(release, [("Replace terraform_data.deployment?", ENTER), ("Apply this plan?", YES)])

    assert (screen.end(), release.report()["replace"]) == (0, ["terraform_data.deployment"])
    assert "stays as it is" in screen.text and "tfmend accept terraform_data.deployment" in screen.text


def test_a_whole_recovery(project):
    screen = wizard(project.deploy().fail(), [*TO_THE_PLAN, ("Apply this plan?", YES)])

    assert screen.end() == 0
    assert "Apply complete!" in screen.output and "Nothing is left to do." in screen.text
    assert project.created == STRANDED
    assert "plan" not in project.kept


def test_ctrl_c_at_any_prompt_and_the_default_answer_change_nothing(tmp_path):
    project = Project(tmp_path / "infra", require("tofu")).deploy().fail()
    before, prompts = snapshot(tmp_path), [*TO_THE_PLAN, ("Apply this plan?", ENTER)]

    for number, (prompt, _) in enumerate(prompts):
        assert wizard(project, [*prompts[:number], (prompt, CTRL_C)], "wizard").end() == 130
    assert wizard(project, prompts, "wizard").end() == 0
    assert snapshot(tmp_path) == before


def test_it_asks_for_the_evidence_and_decides_a_risk_with_a_fresh_plan(project):
    (project.deploy().fail().folder / "apply.log").unlink()
    (project.folder / "tfplan").rename(project.beside("failed.tfplan"))
    answers = [
        ("The saved plan", "../failed.t"),
        ("failed.tfplan", "\t"),
        ("../failed.tfplan", ENTER * 2),
        ("The apply's log", ENTER),
        ("The state", ENTER),
    ]
    screen = wizard(
        project, [*answers, *TO_THE_PLAN, ("Allow the changes to", YES), ("Apply this plan?", ENTER)], "wizard"
    )

    assert (screen.end(), "5 replacements are lost" in screen.output) == (0, True)
    assert "`tfmend commands`" in screen.output and not project.created


def test_unknowns_and_500_instances_at_80_columns(story):
    require("tofu")
    story.resource("cloud_vm.t", ["update"], size="large").updated("cloud_vm.t", size="large")
    for number in range(500):
        story.resource(f'cloud_vm.d["{"a-long-key-" * 8}{number:03}"]', LAST, triggers="cloud_vm.t")
    for name in "abc":
        story.resource(f"cloud_vm.{name}", LAST, triggers="cloud_vm.t", id=name * 3)
    screen = Screen(story.write(), environment(), "wizard")

    screen.answer("Does cloud_vm.a still need", DOWN + ENTER).answer("Does cloud_vm.b still need", DOWN * 3 + ENTER)
    screen.answer("Replace which of these 500", " ")
    assert 'key-000"]  at risk' in screen.text and "Replace which" in screen.text
    assert screen.answer("Replace which", CTRL_C).end() == 130


def test_it_asks_for_a_required_variable_that_a_log_does_not_show(project):
    (project.deploy().folder / "terraform.tfvars").unlink()
    project.fail_with_only_a_log("-var=release=3")
    flags = [("flags for release", "3" + ENTER), ("Type the whole flag", "-var release=3" + ENTER)]
    screen = wizard(project, [*TO_THE_PLAN, *flags, ("Apply this plan?", YES)])

    assert (screen.end(), project.created, project.value("settings")) == (0, STRANDED, 3)


def test_the_failed_plans_variables_need_no_typing(project):
    (project.deploy().folder / "terraform.tfvars").unlink()
    screen = wizard(project.fail("-var=release=3"), [*TO_THE_PLAN, ("Apply this plan?", YES)])

    assert (screen.end(), project.created, project.value("settings")) == (0, STRANDED, 3)


@pytest.mark.parametrize("fail", [Project.fail, Project.fail_with_only_a_log])
def test_a_var_that_overrode_a_file_can_be_given_again_after_the_check(project, fail):
    project.deploy().release(1)
    fail(project, "-var=release=2")
    again = [
        ("Plan again with other", YES),
        ("-var-file flags for", "-var=release=2" + ENTER),
        ("Apply this plan?", YES),
    ]

    assert (wizard(project, [*TO_THE_PLAN, *again]).end(), project.created) == (0, STRANDED)


def test_it_asks_about_a_held_lock_although_nothing_is_lost(project):
    with HttpBackend() as backend:
        project.env |= backend.env
        project.deploy(CONFIGURATION + 'terraform {\n  backend "http" {}\n}\n')
        backend.hold_lock()
        (project.folder / "apply.log").write_text(project.run("apply", "-auto-approve").stderr)

        screen = wizard(project, [("Release the lock?", ENTER)])
        assert (screen.end(), bool(backend.lock), "force-unlock" in screen.output) == (0, True, False)
        screen = wizard(project, [("Release the lock?", YES), ("Allow the changes to", CTRL_C)])
        assert (screen.end(), backend.lock, bool(project.created)) == (130, None, False)


def test_an_unsaved_state_is_pushed_only_after_its_own_yes(project):
    with HttpBackend() as backend:
        project.env |= backend.env
        project.deploy(CONFIGURATION + 'terraform {\n  backend "http" {}\n}\n')
        stale, backend.refuse_writes = backend.state, True
        project.fail()
        backend.refuse_writes = False

        assert (wizard(project, [*TO_THE_PLAN, ("push errored.tfstate?", ENTER)]).end(), backend.state) == (0, stale)
        screen = wizard(project, [*TO_THE_PLAN, ("push errored.tfstate?", YES), ("Apply this plan?", YES)])

        assert (screen.end(), project.created) == (0, STRANDED)
        assert "Nothing is left to do." in screen.text

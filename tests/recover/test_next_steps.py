import pytest

from tests.support import report

ROLE = "aws_iam_role.ci"
TAKEN = f"Error: creating IAM Role (ci): EntityAlreadyExists: no\n\n  with {ROLE},"


@pytest.fixture
def diagnose(tmp_path):
    def of(*lines):
        (tmp_path / "apply.log").write_text("\n".join(lines), encoding="utf-8")
        return report(tmp_path, logs=["apply.log"])

    return of


def imports(found):
    return [step["argv"][2:] for step in found["steps"] if step["operation"] == "import"]


def test_an_error_alone_gives_the_import_command_and_block(diagnose):
    step = diagnose(TAKEN)["steps"][0]

    assert step["argv"][1:] == ["import", ROLE, "ci"]
    assert step["snippet"] == f'import {{\n  to = {ROLE}\n  id = "ci"\n}}'
    assert "who owns it" in step["detail"]


def test_the_plan_gives_the_id(story):
    story.resource(ROLE, ["create"], name="planned").log(f"{ROLE}: Creating...").error(ROLE, "EntityAlreadyExists")
    assert imports(story.report()) == [[ROLE, "planned"]]


def test_a_name_is_not_every_types_id(diagnose):
    assert imports(diagnose(TAKEN.replace("aws_iam_role", "aws_iam_policy"))) == []


def test_no_import_where_the_old_object_holds_the_name(diagnose):
    assert imports(diagnose(f"{ROLE}: Refreshing state... [id=ci]", f"{ROLE}: Creating...", "", TAKEN)) == []


def test_with_no_state_the_log_lists_what_was_created(diagnose):
    found = diagnose("a.b: Creating...", "a.b: Creation complete after 1s [id=b-1]", "", "Error: Failed to save state")
    assert imports(found) == [["a.b", "b-1"]]


def test_a_create_that_timed_out_may_be_tainted(diagnose):
    (failure,) = diagnose("a.b: Creating...", "", "Error: context deadline exceeded")["failures"]
    assert "tainted" in failure["guidance"]


def test_no_untaint_after_a_failed_provisioner(story):
    story.resource("cloud_vm.a", ["create"]).log("cloud_vm.a: Creating...").saved("cloud_vm.a", id="a")
    story.tainted.add("cloud_vm.a")
    found = story.error("cloud_vm.a", "local-exec provisioner error").report()

    assert [each["kind"] for each in found["leftovers"]] == ["tainted"]
    assert "untaint" not in [step["operation"] for step in found["steps"]]


@pytest.mark.parametrize(("error", "as_usual"), [("Rate exceeded", True), ("ExpiredToken", False), ("Odd", False)])
def test_only_a_passing_error_is_followed_by_a_usual_plan(diagnose, error, as_usual):
    assert ("as usual" in diagnose(f"Error: {error}")["steps"][-1]["title"]) is as_usual


def test_a_stale_retry_does_not_hide_the_first_failure(diagnose):
    first = ("a.b: Creating...", "", "Error: Rate exceeded")
    found = diagnose(*first, "Acquiring state lock.", "", "Error: Saved plan is stale")["failures"]
    assert [(each["cause"], each["superseded"]) for each in found] == [("throttled", False), ("stale_plan", False)]

"""Made-up events, from bytes to the report."""

import json
import shlex

import pytest
import typer
from typer.testing import CliRunner

from tfmend.cli.stack import stack
from tfmend.errors import TfmendError
from tfmend.stack import diagnose, read_history, render_json, render_text, steps_for

ARN = "arn:aws:cloudformation:eu-west-1:111122223333:stack/shop/1"
CHILD = "arn:aws:cloudformation:eu-west-1:111122223333:stack/shop-Net-AB/2"
STACK = "AWS::CloudFormation::Stack"
START = "shop UPDATE_IN_PROGRESS User Initiated"
ROLLING_BACK = (
    START,
    "Cache UPDATE_FAILED Resource update cancelled",
    "Api UPDATE_FAILED Bad port",
    "shop UPDATE_ROLLBACK_IN_PROGRESS The following resource(s) failed to update: [Api].",
)
STUCK = (
    *ROLLING_BACK,
    "Db UPDATE_IN_PROGRESS",
    "Db UPDATE_FAILED No downgrade",
    "Cache UPDATE_FAILED Resource update cancelled",
    "shop UPDATE_ROLLBACK_FAILED",
)


def events(*rows):
    """Rows are "LogicalId STATUS reason", oldest first, or that and a dict of other fields."""
    made = []
    for index, row in enumerate(rows):
        line, extra = row if isinstance(row, tuple) else (row, {})
        logical, status, *reason = line.split(" ", 2)
        made.append(
            {
                "StackId": ARN,
                "StackName": "shop",
                "EventId": str(index),
                "Timestamp": f"2025-05-06T07:00:{index:02}Z",
                "LogicalResourceId": logical,
                "PhysicalResourceId": ARN if logical == "shop" else f"{logical}-1",
                "ResourceType": STACK if logical == "shop" else "Custom::Thing",
                "ResourceStatus": status,
                "ResourceStatusReason": "".join(reason),
                "ResourceProperties": '{"Password": "hunter2"}',
            }
            | extra
        )
    return made[::-1]


def page(*rows):
    return json.dumps({"StackEvents": events(*rows)})


def run(render, source, name=None):
    diagnosis = diagnose(read_history(source if isinstance(source, bytes) else source.encode(), "in", name))
    return render(diagnosis, steps_for(diagnosis))


def report(source, name=None):
    return json.loads(run(render_json, source, name))


def changes(result):
    """The commands that change something, without the stack's name and region."""
    argvs = [step["argv"] for step in result["steps"] if step["argv"]]
    return [" ".join([argv[2], *argv[5:-2]]) for argv in argvs if not argv[2].startswith(("describe-", "list-"))]


ALLOWED = {
    "CREATE_IN_PROGRESS": [],
    "CREATE_FAILED": ["rollback-stack"],
    "CREATE_COMPLETE": [],
    "ROLLBACK_IN_PROGRESS": [],
    "ROLLBACK_FAILED": ["delete-stack"],
    "ROLLBACK_COMPLETE": ["delete-stack"],
    "DELETE_IN_PROGRESS": [],
    "DELETE_FAILED": [
        "delete-stack",
        "delete-stack --retain-resources Logs",
        "delete-stack --deletion-mode FORCE_DELETE_STACK",
    ],
    "DELETE_COMPLETE": [],
    "UPDATE_IN_PROGRESS": ["cancel-update-stack"],
    "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS": [],
    "UPDATE_COMPLETE": [],
    "UPDATE_FAILED": ["rollback-stack"],
    "UPDATE_ROLLBACK_IN_PROGRESS": [],
    "UPDATE_ROLLBACK_FAILED": ["continue-update-rollback", "delete-stack"],
    "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS": [],
    "UPDATE_ROLLBACK_COMPLETE": [],
    "REVIEW_IN_PROGRESS": ["delete-stack"],
    "IMPORT_IN_PROGRESS": [],
    "IMPORT_COMPLETE": [],
    "IMPORT_ROLLBACK_IN_PROGRESS": [],
    "IMPORT_ROLLBACK_FAILED": [],
    "IMPORT_ROLLBACK_COMPLETE": [],
    "NOT_YET_INVENTED_FAILED": [],
}


@pytest.mark.parametrize("status", ALLOWED)
def test_each_status_gets_only_the_commands_it_allows(status):
    source = page(START, "Logs DELETE_FAILED Not empty", "Key DELETE_SKIPPED", f"shop {status}")
    result, text = report(source), run(render_text, source)
    assert (result["format_version"], result["stack_name"], result["status"]) == ("1.0", "shop", status)
    assert changes(result) == ALLOWED[status]
    for command in ("delete-stack", "rollback-stack", "cancel-update-stack", "continue-update-rollback"):
        assert (command in text) == (command in ALLOWED[status])
    for step in result["steps"]:
        if step["argv"] and step["argv"][2] in ("delete-stack", "rollback-stack", "cancel-update-stack"):
            assert step["needs_judgement"]
    assert "hunter2" not in text + json.dumps(result)


def test_first_failure_is_neither_a_cancellation_nor_from_an_earlier_operation():
    result = report(page(START, "Old DELETE_FAILED Long ago", "shop UPDATE_COMPLETE", *STUCK))
    assert (result["first_failure"]["logical_id"], result["first_failure"]["reason"]) == ("Api", "Bad port")
    assert result["left_behind"] == []


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ((START, "shop UPDATE_ROLLBACK_IN_PROGRESS No export named Vpc"), "No export named Vpc"),
        (("shop DELETE_IN_PROGRESS User Initiated", "shop UPDATE_COMPLETE Export in use"), "Export in use"),
        ((START, "Api UPDATE_FAILED Bad", "shop UPDATE_IN_PROGRESS Transformation succeeded"), "Bad"),
        ((START, ("Api UPDATE_IN_PROGRESS", {"HookStatus": "HOOK_FAILED", "HookStatusReason": "No tag"})), "No tag"),
        ((START, "shop UPDATE_ROLLBACK_IN_PROGRESS User Initiated"), None),
    ],
)
def test_less_common_causes(rows, reason):
    assert (report(page(*rows))["first_failure"] or {}).get("reason") == reason


def test_only_failures_of_the_rollback_are_skipped_and_as_an_alternative():
    steps = report(page(*STUCK))["steps"]
    assert shlex.join(steps[2]["argv"]) == (
        "aws cloudformation continue-update-rollback --stack-name shop --resources-to-skip Db --region eu-west-1"
    )
    assert [(step["alternative"], step["needs_judgement"]) for step in steps[1:3]] == [(False, False), (True, True)]
    assert "  or Continue, skipping what failed to roll back [needs judgement]" in run(render_text, page(*STUCK))


def test_a_second_rollback_skips_only_what_still_fails():
    again = ("shop UPDATE_ROLLBACK_IN_PROGRESS User Initiated", "Db UPDATE_COMPLETE", "Dns UPDATE_FAILED Gone")
    result = report(page(*STUCK, *again, "shop UPDATE_ROLLBACK_FAILED"))
    assert (result["rollback_failed"], result["first_failure"]["logical_id"]) == (["Dns"], "Api")


def test_a_forward_update_that_fails_late_is_not_skipped():
    rows = (START, "Api UPDATE_IN_PROGRESS", "shop UPDATE_ROLLBACK_IN_PROGRESS", "Api UPDATE_FAILED Slow")
    assert report(page(*rows, "shop UPDATE_ROLLBACK_FAILED"))["rollback_failed"] == []


def test_a_nested_stack_is_read_and_not_skipped():
    child = ("Net UPDATE_FAILED No", {"ResourceType": STACK, "PhysicalResourceId": CHILD})
    result = report(page(*ROLLING_BACK, child, "shop UPDATE_ROLLBACK_FAILED"))
    assert result["steps"][0]["argv"][2:5] == ["describe-stack-events", "--stack-name", CHILD]
    assert changes(result) == ["continue-update-rollback", "delete-stack"]


def test_a_resource_named_like_the_stack_does_not_set_its_status():
    twin = ("shop UPDATE_COMPLETE", {"ResourceType": STACK, "PhysicalResourceId": CHILD})
    assert report(page(START, twin))["status"] == "UPDATE_IN_PROGRESS"


def test_left_behind_is_what_no_retry_has_deleted():
    rows = (START, "shop UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "A DELETE_FAILED", "B DELETE_FAILED", "C DELETE_FAILED")
    retries = ("A DELETE_COMPLETE", "B DELETE_IN_PROGRESS", ("C DELETE_COMPLETE", {"PhysicalResourceId": "C-2"}))
    assert report(page(*rows, *retries))["left_behind"] == ["B", "C"]


def test_every_json_form_reads_alike():
    made = events(*STUCK)
    nameless = [{key: value for key, value in event.items() if key != "StackName"} for event in made]
    for form in (
        json.dumps(made),
        json.dumps(made[::-1]),
        json.dumps({"OperationEvents": nameless}),
        json.dumps({"StackEvents": made[:4], "NextToken": "t"}) + "\n" + json.dumps({"StackEvents": made[3:]}),
        page(*STUCK).encode("utf-16"),
    ):
        assert report(form) == report(page(*STUCK))


def test_cut_events_name_no_first_failure_and_nothing_to_skip():
    result = report(json.dumps({"StackEvents": events(*STUCK)[:4], "NextToken": "t"}))
    assert (result["status"], result["complete"], result["first_failure"]) == ("UPDATE_ROLLBACK_FAILED", False, None)
    assert "NextToken" in result["notes"][0]
    assert changes(result) == ["continue-update-rollback", "delete-stack"]


def test_a_next_token_beyond_the_start_is_no_cut():
    assert report(json.dumps({"StackEvents": events(*STUCK), "NextToken": "t"})) == report(page(*STUCK))


@pytest.mark.parametrize("rows", [("Api UPDATE_FAILED",), ("shop ROLLBACK_COMPLETE", "Api CREATE_IN_PROGRESS")])
def test_a_missing_or_outdated_status_is_not_guessed(rows):
    result = report(page(*rows))
    assert (result["status"], changes(result)) == (None, [])


def test_a_missing_opening_row_does_not_join_two_operations():
    rows = (START, "Old DELETE_FAILED", "shop UPDATE_COMPLETE", "Api UPDATE_IN_PROGRESS", "shop UPDATE_COMPLETE")
    result = report(page(*rows))
    assert (result["status"], result["complete"], result["left_behind"]) == ("UPDATE_COMPLETE", False, [])


def test_mixed_stacks_need_a_name():
    source = page(*STUCK, ("Vpc CREATE_FAILED", {"StackName": "shop-Net-AB", "StackId": CHILD}))
    with pytest.raises(TfmendError, match="several stacks: shop, shop-Net-AB"):
        report(source)
    assert report(source, "shop") == report(page(*STUCK))


@pytest.mark.parametrize("gap", ["\t", "   ", "\r\n", " \u00a0\n\n"])
def test_console_rows_in_any_order_and_spacing(gap):
    rows = [
        ("2025-05-06 09:00:09 UTC+0200", "Logs", "DELETE_FAILED", "-", "Not empty"),
        ("2025-05-06 09:00:00 UTC+0200", "shop", "UPDATE_IN_PROGRESS", "-", "User Initiated"),
        ("2025-05-06 09:00:05 UTC+0200", "shop", "UPDATE_ROLLBACK_IN_PROGRESS", "-", "See Api"),
        ("2025-05-06 07:00:05 UTC+0000", "shop", "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", "-", "-"),
        ("2025-05-06 09:00:05 UTC+0200", "Api", "UPDATE_FAILED", "-", "Bad port", "-"),
    ]
    for order in (rows, rows[::-1]):
        result = report("\r\n".join(gap.join(row) for row in [("Timestamp", "Logical ID", "Status"), *order]))
        assert (result["stack_name"], result["status"]) == ("shop", "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS")
        assert (result["first_failure"]["reason"], result["left_behind"]) == ("Bad port", ["Logs"])


def test_a_paste_that_does_not_show_the_stack_asks_for_its_name():
    paste = "2025-05-06 09:00:09 UTC+0200 shop DELETE_FAILED\n2025-05-06 09:00:08 UTC+0200 Logs DELETE_FAILED Full"
    assert report(paste)["status"] is None
    assert "--stack-name" in run(render_text, paste)
    assert (report(paste, "shop")["status"], report(paste, "shop")["left_behind"]) == ("DELETE_FAILED", ["Logs"])


def test_outside_text_stays_text():
    odd = ("x DELETE_FAILED \x1b[2Jone\ntwo \ud800", {"LogicalResourceId": "a b;$(c)"})
    text = run(render_text, page("shop DELETE_IN_PROGRESS", odd, "shop DELETE_FAILED"))
    assert "--retain-resources 'a b;$(c)' " in text
    assert r"\x1b[2Jone\ntwo \ud800" in text


@pytest.mark.parametrize("render", [render_text, render_json])
@pytest.mark.parametrize(
    ("properties", "quoted", "shown"),
    [
        ('{"MasterUserPassword": "plum&custard"}', "plum%26custard", "(sensitive)"),
        ('{"Auth": {"ApiKey": "plum"}}', "plum", "(sensitive)"),
        ('{"Environment": [{"Name": "DB_PASSWORD", "Value": "plum-custard"}]}', "plum-custard", "(sensitive)"),
        ('{"SecretString": "{\\"pw\\": \\"plum-custard\\"}"}', "plum-custard", "(sensitive)"),
        ('{"Settings": "{\\"token\\": \\"plum-custard\\"}"}', "plum-custard", "(sensitive)"),
        ('{"Password": "plum-custard", "Policy": {"Cut', "plum-custard", "(sensitive)"),
        ({"Password": "plum-custard"}, "plum-custard", "(sensitive)"),
        (None, "mysql://app:plum-custard@db", "mysql://app:(sensitive)@db"),
        ('{"Tags": [{"Key": "Stage", "Value": "production"}]}', "production", "production"),
        ('{"ServiceToken": "arn:aws:lambda:f"}', "arn:aws:lambda:f", "arn:aws:lambda:f"),
    ],
)
def test_secrets_are_masked_in_reasons_and_ids(render, properties, quoted, shown):
    began = ("Db UPDATE_IN_PROGRESS", {"ResourceProperties": properties})
    failed = (f"Db UPDATE_FAILED The value {quoted} is refused", {"PhysicalResourceId": quoted})
    text = run(render, page(START, began, failed))
    assert f"The value {shown} is refused" in text
    assert "plum" not in text


def test_a_pasted_reason_is_masked():
    paste = "2025-05-06 09:00:09 UTC+0200 my-shop CREATE_FAILED No login with password=plum-custard here"
    assert report(paste)["failures"][0]["reason"] == "No login with password=(sensitive) here"


BAD = {
    "empty": (" \n", "empty"),
    "cut": (page(*STUCK)[:300], "cut or damaged"),
    "state": ('{"version": 4, "terraform_version": "1.9.0"}', "Terraform state"),
    "no events": ('{"StackEvents": []}', "no events"),
    "not a list": ('{"StackEvents": 3}', "no StackEvents"),
    "not an object": ("[1]", "event 1 is not an object"),
    "wrong type": (page((START, {"ResourceStatus": []})), "ResourceStatus of event 1"),
    "bad time": (page((START, {"Timestamp": "noon"})), "Timestamp"),
    "option": (page("--profile DELETE_FAILED"), "cannot name"),
    "file": (page("file://x DELETE_FAILED"), "cannot name"),
    "deep": ("[" * 200_000, "too deeply"),
    "huge number": ("[" + "1" * 10_000 + "]", "too long a number"),
    "binary": (b"PK\x03\x04\xff\xfe\x00", "neither JSON nor"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input_is_explained(case):
    source, problem = BAD[case]
    with pytest.raises(TfmendError, match=problem):
        report(source)


@pytest.mark.parametrize("filler", [" ", "A_", "- ", "2025-05-06 ", "Resource "])
def test_a_very_long_line_is_read(filler):
    text = run(render_text, f"2025-05-06 09:00:09 UTC+0200 my-shop CREATE_FAILED {filler * 500_000}x")
    assert "Status: CREATE_FAILED" in text


def test_the_command_reads_a_file_or_stdin(tmp_path):
    app = typer.Typer()
    app.command()(stack)
    path = tmp_path / "events.json"
    path.write_text(page(*STUCK))
    assert CliRunner().invoke(app, [str(path)]).stdout == run(render_text, page(*STUCK)) + "\n"
    piped = CliRunner().invoke(app, ["-", "--format", "json"], input=page(*STUCK))
    assert json.loads(piped.stdout) == report(page(*STUCK))

"""A log that was wrapped or cut reads as the clean one does, or shows that it is in doubt."""

import json
import re
import textwrap
from contextlib import suppress
from dataclasses import fields

import pytest

from tests.support import FIXTURES
from tfmend.errors import TfmendError
from tfmend.read.log.builder import join_runs
from tfmend.read.log.reader import read_log
from tfmend.read.log.run import Ending
from tfmend.read.plan.plan import Coverage, Reason

TEXT_LOGS = ["stranded-workers", "aws-same-id", "state-not-saved"]
REASON = "will be replaced due to changes in replace_triggered_by"
WORK = "a.b: Modifying... [id=1]\na.b: Modifications complete after 1s [id=1]\n"


def recorded(name, *files):
    text = "".join((FIXTURES / name / file).read_text() for file in files or ("more/plan.log", "apply.log"))
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def runs_in(text):
    """None of them when the log is refused, which is visible too."""
    with suppress(TfmendError):
        return [run for runs in read_log("log", text.encode()).values() for run in runs]
    return []


def only_run(text):
    (run,) = join_runs(runs_in(text))
    return run


def fold(text, width):
    return "\n".join(
        line[at : at + width].rstrip() for line in text.split("\n") for at in range(0, len(line) or 1, width)
    )


def essence(run):
    plan = run.plan and [getattr(run.plan, each.name) for each in fields(run.plan)]
    return run.operations, run.ending, plan, run.has_holes, [(each.address, each.location) for each in run.errors]


def triggered(run):
    return {address for address, change in run.plan.changes.items() if change.reason is Reason.TRIGGERED}


@pytest.mark.parametrize("name", [*TEXT_LOGS, "targeted-apply"])
def test_a_hard_wrap_at_any_width_changes_nothing(name):
    text = recorded(name)
    clean = essence(only_run(text))
    for width in range(40, 140):
        run = only_run(fold(text, width))
        assert (essence(run), run.unread_triggers) == (clean, False), width


@pytest.mark.parametrize("length", range(40, 100, 7))
def test_a_hard_wrap_where_every_break_lost_a_space(length):
    name = f"a.{'d' * length}"
    plan = f'  # {name} {REASON}\n+/- resource "a" "d" {{\n}}\nPlan: 1 to add, 0 to change, 1 to destroy.\n'
    text = f"{name}: Refreshing state... [id=one]\n{plan}"
    for width in range(length, length + 50):
        assert list(map(str, triggered(only_run(fold(text, width))))) == [name], width


def test_a_hard_wrap_behind_timestamps():
    text = recorded("stranded-workers")
    stamped = re.sub(r"(?m)^", "2031-07-09T21:04:05.0003210Z ", text)
    for width in range(70, 140, 3):
        assert essence(only_run(fold(stamped, width))) == essence(only_run(text)), width


@pytest.mark.parametrize("name", TEXT_LOGS)
def test_a_wrap_between_words_loses_no_trigger_in_silence(name):
    text = recorded(name)
    clean = only_run(text)
    for width in range(20, 140, 3):
        runs = runs_in("\n".join(part for line in text.split("\n") for part in textwrap.wrap(line, width) or [""]))
        found = {address for run in runs if run.plan for address in triggered(run)}
        assert found == triggered(clean) or all(run.unread_triggers for run in runs), width


@pytest.mark.parametrize(
    "mention",
    [
        f"?? # a.d {REASON}",
        f"# a.d[***] {REASON}",
        "# a.d\nwill be replaced due to cha\nnges in replace_trig\ngered_by",
        "ges\nchanges in replace_triggered_by",
        f"Warning: Deprecated\n\n?? # a.d {REASON}",
        f"x = <<EOT\n# a.d {REASON}",
        '?? {"@level":"info","change":{"reason": "replace_\ntriggered_by"}}',
        '{"@level":"info","change":{"reason":"replace_triggered_by"},"type":"planned_change"}',
        '{"@level":"info","change":{"resource":{"addr":"a.***"},"reason":"replace_triggered_by"},"type":"planned_change"}',
    ],
)
def test_a_reason_with_no_address_is_doubt(mention):
    assert only_run(f"{WORK}{mention}\n").unread_triggers


def test_doubt_outlives_the_joining_of_a_plan_and_its_apply():
    plan = f"# a.b will be updated in-place\n?? # a.d {REASON}\nPlan: 1 to add, 1 to change, 1 to destroy."
    assert [run.unread_triggers for run in join_runs(runs_in(plan) + runs_in(WORK))] == [True]


def test_a_reason_outside_every_unit_is_doubt_in_each():
    text = "".join(f"[{unit}] {line}\n" for unit in ("one", "two") for line in WORK.splitlines()) + REASON
    assert [run.unread_triggers for run in runs_in(text)] == [True, True]


@pytest.mark.parametrize(
    "quote",
    [
        f"a.b (local-exec): # a.d {REASON}",
        f"Error: local-exec provisioner error\n\nError running command 'x': exit status 1. Output: it\n{REASON}",
        f'Error: Bad\n\n  on main.tf line 1, in resource "a" "d":\n   1: replace_triggered_by = [a.t] # {REASON}',
        f"╷\n│ Error: Bad\n│\n│   on main.tf line 1:\n│    1: # {REASON}\n╵",
        "Error: Invalid replace_triggered_by expression\n\nMissing resource reference in replace_triggered_by.",
        json.dumps(
            {"@level": "info", "hook": {"resource": {"addr": "a.b"}, "output": REASON}, "type": "provision_progress"}
        ),
    ],
)
def test_source_and_a_provisioners_words_are_no_doubt(quote):
    assert not only_run(f"{WORK}{quote}\n").unread_triggers


@pytest.mark.parametrize("name", ["stranded-workers", "aws-same-id", "targeted-apply"])
def test_a_printed_plan_cut_anywhere_is_a_fragment_or_complete(name):
    text = recorded(name, "more/plan.log")
    clean = only_run(text).plan.outline()
    for at in range(0, len(text), 7):
        for run in runs_in(text[:at]) + runs_in(text[at:]):
            assert not run.plan or run.plan.coverage is Coverage.FRAGMENT or run.plan.outline() == clean, at


def test_a_json_apply_without_its_head_has_no_whole_plan():
    text = recorded("targeted-apply", "apply.log")
    for at in range(1, text.index('"type":"apply_start"'), 11):
        assert only_run(text[at:]).plan is None or only_run(text[at:]).plan.coverage is Coverage.FRAGMENT, at


@pytest.mark.parametrize(
    "text",
    [
        WORK + "Apply complete! Resources: 0 added, 2 changed, 0 destroyed.",
        WORK + "Apply complete! Resources: 0 added, 1 changed, 1 destroyed.",
        "Apply complete! Resources: 0 added, 1 changed, 0 destroyed.",
        f"ete after 1s [id=2]\n{WORK}\nError: No",
        f"after 1s\n{WORK}\nError: No",
        f"{WORK}a.c: Cre\n\nError: No",
        f"{WORK}a.c: Destroying... [id=3\n\nError: No",
        f"{WORK}a.c: Creating...\n\nError: No\n\n  with a.b,",
        f"{WORK}\nError: local-exec provisioner error\n\n  with a.c,",
    ],
)
def test_an_ending_does_not_vouch_for_missing_lines(text):
    run = only_run(text)
    assert (run.ending is not Ending.NONE, run.has_holes) == (True, True)


def test_cut_stdout_beside_whole_stderr():
    (run,) = join_runs(runs_in("a.b: Creating...\na.c: Creating...") + runs_in("Error: No\n\n  with a.b,"))
    assert (run.ending, run.has_holes) == (Ending.FAILED, True)


@pytest.mark.parametrize(
    "text",
    [
        "╷\n│ Error: First\n│\n│ It said:\n│ Error: inner\n╵\n╷\n│ Error: Second\n╵",
        "│ Error: First\n│\n│ It said:\n│   Error: inner\n│ Error: Second",
        "Error: First\nIt said:\n\tError: inner\nError: Second",
        "\nError: First\n\nIt said:\nError: inner\n\nError: Second",
        "\nError: First\n\n  on a.tf line 1:\n\nIt said:\nError: inner\n    Error: Second\n\n  on b.tf line 1:",
    ],
)
@pytest.mark.parametrize("prefix", ["", "21:04:05  ", "21:04:05.321 STDERR [app] tofu: "])
def test_an_errors_text_may_hold_a_heading(text, prefix):
    errors = only_run(re.sub(r"(?m)^", prefix, text)).errors
    assert [each[:2] for each in errors] == [("First", "It said: Error: inner"), ("Second", "")]


@pytest.mark.parametrize(
    "line",
    ["a" * 200, "a.b: Creating... [" * 11, '{"@level"' * 22, " " * 199 + "=", '~ a = "' + "\\" * 193],
    ids=range(5),
)
def test_many_lines_that_fill_the_width_are_read_past(line):
    assert runs_in("a.c: Creating...\n\n" + f"{line}\n" * 5000)

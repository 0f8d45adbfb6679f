"""Errors as people paste them: cut, folded, prefixed, or from an old engine."""

import json

import pytest

from tests.support import report
from tfmend.errors import TfmendError
from tfmend.read.log.reader import read_log
from tfmend.read.log.run import Ending

START = "cloud_vm.a: Creating...\n"
WITH, ON, SOURCE = "with cloud_vm.a,", 'on vm.tf line 2, in resource "cloud_vm" "a":', '2: resource "cloud_vm" "a" {'
WHOLE = f"{START}╷\n│ Error: no room\n│\n│   {WITH}\n│   {ON}\n│    {SOURCE}\n│\n│ QuotaExceeded\n╵"
CUT = {
    "no head": f"{START}│   {WITH}\n│   {ON}\n│    {SOURCE}\n│ QuotaExceeded\n╵",
    "half a line": f"{START}so: disk quota exceeded\n│ Sorry\n│   {WITH}\n│   {ON}",
    "no head or frame": f"{START}QuotaExceeded\n  {WITH}\n  {ON}",
    "a code alone": f"{START}api error QuotaExceeded: no room",
    "0.9": f"{START}Error applying plan:\n\n1 error(s) occurred:\n\n* cloud_vm.a: QuotaExceeded",
    "0.11": f"{START}Error: Error applying plan:\n\n1 error occurred:\n\t* cloud_vm.a: QuotaExceeded",
}
SHAPES = {
    **CUT,
    "no with": f"{START}cloud_vm.b: Creating...\n\nError: QuotaExceeded\n\n  {ON}",
    "no bullet": "cloud_vm.a: Error creating it: QuotaExceeded",
    "0.3": "Error applying plan:\n\ncloud_vm.a: QuotaExceeded",
    "levels": "\n".join(f"{'INFO' if n % 2 else 'ERROR'} run - {line}" for n, line in enumerate(WHOLE.split("\n"))),
    "in a fence": "```cloud_vm.a: Error creating it: QuotaExceeded```",
    "an address and a complaint": "cloud_vm.a: disk quota exceeded",
    "a bullet under the count": "* cloud_vm.a: 1 error(s) occurred:\n* QuotaExceeded",
    "a dash": "- cloud_vm.a: Error creating it: QuotaExceeded",
    "in backticks": "`* cloud_vm.a: QuotaExceeded`",
    "0.11 folded": "Error: Error applying plan: 1 error(s) occurred: * cloud_vm.a: QuotaExceeded",
    "after a read": "data.cloud_image.b: Refreshing state...\n\n* cloud_vm.a: QuotaExceeded",
    "one bar": f"│ Error: QuotaExceeded\n\n  {WITH}\n  {ON}",
    "shortened": f"Error: no room\n...\n{WITH}\nQuotaExceeded",
    "folded": f"Error: no room {WITH} {ON} {SOURCE} QuotaExceeded",
    "folded with bars": WHOLE.removeprefix(START).replace("\n", " "),
    "a name": "\n".join(f"infra:deploy: {line}" for line in WHOLE.split("\n")),
    "a clock": "\n".join(f"(9/7 1:0{n}) out> {line}" for n, line in enumerate(WHOLE.split("\n"))),
    "steps": "\n".join(f"[10:00:0{n}]{' W'[n > 0]}:\t [Step 2/3] {line}" for n, line in enumerate(WHOLE.split("\n"))),
    "docker": "\n".join(json.dumps({"log": WHOLE[n : n + 25], "stream": "stdout"}) for n in range(0, len(WHOLE), 25)),
}


@pytest.fixture
def diagnose(tmp_path):
    def of(text):
        (tmp_path / "paste.txt").write_text(text, encoding="utf-8")
        return report(tmp_path, logs=["paste.txt"])

    return of


def causes(found):
    return [(each["address"], each["cause"]) for each in found["failures"]]


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_cause(diagnose, shape):
    assert causes(diagnose(SHAPES[shape])) == [("cloud_vm.a", "quota")]


@pytest.mark.parametrize("shape", CUT)
def test_an_error_with_no_heading_is_no_ending(shape):
    ((run,),) = read_log("paste", CUT[shape].encode()).values()
    assert (run.ending, run.errors, run.saved_state) == (Ending.NONE, (), False)


def test_an_old_error_takes_its_module_from_the_bullet_above(diagnose):
    found = diagnose("* module.m.cloud_vm.a[1]: 1 error(s) occurred:\n\n* cloud_vm.a.1: QuotaExceeded")
    assert causes(found) == [("module.m.cloud_vm.a[1]", "quota")]


@pytest.mark.parametrize(
    "text", ["Failed to make it: QuotaExceeded", "disk quota exceeded", "* provider.cloud: 403: {QuotaExceeded}"]
)
def test_a_message_alone_gives_the_cause(diagnose, text):
    assert causes(diagnose(text)) == [(None, "quota")]


def test_a_runners_words_do_not_explain_a_kill(diagnose):
    assert causes(diagnose(f"{START}runner: error: permission denied")) == [("cloud_vm.a", "killed")]


def test_what_follows_a_cut_in_a_runs_log_is_not_the_errors_own(diagnose):
    assert causes(diagnose(f"{START}Error: odd\n...\nQuotaExceeded")) == [("cloud_vm.a", "other")]


def test_half_a_colour_code_does_not_hide_a_heading():
    ((run,),) = read_log("paste", "31m│ Error: no room".encode()).values()
    assert [each.summary for each in run.errors] == ["no room"]


def test_prose_is_still_no_log():
    with pytest.raises(TfmendError, match="holds no plan"):
        read_log("paste", b"It went wrong again.\nAny idea why?")


def test_a_prefix_beside_bare_lines_is_a_quotation():
    ((run,),) = read_log("paste", f"Hello\n{START}> inner| a.b: Creating...\nsub= a.c: Creating...".encode()).values()
    assert (list(map(str, run.operations)), run.has_holes) == (["cloud_vm.a"], True)


def test_an_error_does_not_take_the_place_of_the_warning_that_it_cuts(diagnose):
    (failure,) = diagnose(f"╷\n│ Warning: Old\n╷\n│ Error: QuotaExceeded\n│   {WITH}\n│   {ON}\n╵")["failures"]
    assert (failure["address"], failure["file"]) == (None, None)


@pytest.mark.parametrize(
    "text",
    [
        f"│ {WITH}\n│ {ON}\n│ Error running command 'login hunter2': exit status 1",
        f"{START}cloud_vm.a: Provisioning with 'local-exec'...\napi error AccessDenied: hunter2",
        f"Error: Error when invoking action\n{ON}\nCommand: login hunter2",
        f"│ {ON}\n│ Command: login hunter2\n│ Command Error: no",
        f'│ Error: Bad │ {ON} │ 2: x = "hunter2" │ ├──── │ │ var.x is "hunter2" │ No.',
        f'│ {ON}\n│ 2: x = "hunter2"\n│ ├────\n│ │ var.x is "hunter2"\n│ No.',
    ],
)
def test_a_damaged_error_quotes_no_command_or_value(diagnose, text):
    (failure,) = diagnose(text)["failures"]
    assert "hunter2" not in failure["message"]

"""The installed command, on recorded incidents."""

import json
import re
import shlex
import shutil

import pytest

from tests.story import FAILED, LAST
from tests.support import FIXTURES, copy_of, environment, tfmend

HEADLINE = FIXTURES / "aws-throttled-deployment"
DEPLOYMENT = "aws_api_gateway_deployment.orders"


def test_state_from_stdin(tmp_path):
    evidence = ("--plan", HEADLINE / "tfplan", "--log", HEADLINE / "apply.log", "--state", "-")
    result = tfmend(
        "commands", *evidence, "--format", "addresses", cwd=tmp_path, stdin=(HEADLINE / "terraform.tfstate").read_text()
    )

    assert result.stdout == f"{DEPLOYMENT}\n"
    assert "1 replacement is lost" in result.stderr


def test_files_are_found_by_content_and_a_recovery_plan_is_not_one_of_them(tmp_path):
    folder = copy_of("aws-throttled-deployment", tmp_path)
    for number, name in enumerate(["tfplan", "terraform.tfstate", "apply.log", "more/plan.json"]):
        (folder / name).rename(folder / f"file{number}")
    shutil.copy(FIXTURES / "aws-same-id" / "tfplan", folder / "recovery.tfplan")
    shutil.make_archive(folder / "lambda", "zip", folder / "more")

    used = json.loads(tfmend("analyze", "--format", "json", cwd=folder).stdout)["evidence"]
    assert [used[role] for role in ("plan", "state", "log")] == [["file0"], ["file1"], ["file2"]]


def test_two_states_are_both_named(tmp_path):
    folder = copy_of("aws-throttled-deployment", tmp_path)
    shutil.copy(FIXTURES / "aws-same-id" / "terraform.tfstate", folder / "second")
    result = tfmend("analyze", cwd=folder)

    assert (result.returncode, "terraform.tfstate" in result.stderr, "second" in result.stderr) == (1, True, True)


@pytest.mark.parametrize("name", ["tfplan", "apply.log"])
def test_a_file_of_another_state_is_left_out_and_named(tmp_path, name):
    folder = copy_of("aws-throttled-deployment", tmp_path)
    shutil.copy(FIXTURES / "aws-same-id" / name, folder / "second")
    found = json.loads(tfmend("analyze", "--format", "json", cwd=folder).stdout)

    assert (found["replace"], len(found["notes"])) == ([DEPLOYMENT], 1)
    assert found["notes"][0].startswith("second ") and found["notes"][0].endswith("tfmend left that file out.")


def test_the_script_only_plans_unless_asked():
    def engine_lines(*flags):
        return [
            line[8:] for line in tfmend("commands", HEADLINE, *flags).stdout.splitlines() if line.startswith("if_owed ")
        ]

    assert engine_lines() == [f"terraform plan -replace={DEPLOYMENT} -out=recovery.tfplan"]
    assert engine_lines("--apply", "--", "-var-file", "b c") == [
        f"terraform plan -replace={DEPLOYMENT} '-var-file=b c' -out=recovery.tfplan",
        "terraform apply recovery.tfplan",
    ]


@pytest.mark.parametrize("output", ["script", "addresses", "atlantis"])
def test_with_nothing_to_do_stdout_is_empty(output):
    result = tfmend("commands", FIXTURES / "heals-itself", "--apply", "--format", output)
    assert (result.returncode, result.stdout) == (0, "")


def test_an_empty_script_never_stands_for_could_not_check(tmp_path):
    result = tfmend("commands", "--log", HEADLINE / "apply.log", cwd=tmp_path)
    assert (result.returncode, result.stdout, "Could not check" in result.stderr) == (1, "", True)


def test_formats_for_pipelines(tmp_path):
    folder = copy_of("stranded-workers", tmp_path)
    listed = json.loads(tfmend("commands", folder, "--format", "json").stdout)
    comment = shlex.split(tfmend("commands", folder.name, "--format", "atlantis", cwd=tmp_path).stdout)

    assert "apply" not in [step["operation"] for step in listed["steps"]]
    flags = [f"-replace={address}" for address in listed["replace"]]
    assert comment == ["atlantis", "plan", "-d", "stranded-workers", "-w", "staging", "--", *flags, "-parallelism=1"]


@pytest.mark.parametrize(
    ("settings", "coloured"),
    [({}, False), ({"FORCE_COLOR": "1"}, True), ({"FORCE_COLOR": "1", "NO_COLOR": "1"}, False)],
)
def test_colour(settings, coloured):
    env = {name: value for name, value in environment(TERM="xterm").items() if name != "NO_COLOR"} | settings
    assert ("\x1b" in tfmend("analyze", HEADLINE, env=env).stdout) is coloured


def test_the_report_stays_short_for_500_instances(story):
    story.resource("cloud_vm.t", ["update"], size="large")
    for number in range(500):
        story.resource(f"cloud_vm.d[{number}]", LAST, triggers="cloud_vm.t")
    text = tfmend("analyze", cwd=story.updated("cloud_vm.t", size="large").log(FAILED).write()).stdout

    assert text.startswith("The apply stopped: 1 of 501 changes is done, 500 never started.")
    assert "\n500 replacements are lost." in text
    assert len(text.splitlines()) < 40 and max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize("args", [["wizard"], []])
def test_without_a_terminal_the_wizard_points_to_commands(args):
    result = tfmend(*args, cwd=HEADLINE, env=environment(COLUMNS="200"))
    assert (result.returncode, "tfmend commands" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "command", ["analyze", "commands", "verify", "wizard", "apply", "applied", "if-owed", "ci", "stack"]
)
def test_help_has_an_example(command):
    assert "Example: " in tfmend(command, "--help").stdout


def test_version_and_completion():
    assert re.fullmatch(r"tfmend \d+\.\d+\.\d+\n", tfmend("--version").stdout)
    completing = environment(_TFMEND_COMPLETE="complete_bash", COMP_WORDS="tfmend ana", COMP_CWORD="1")
    assert tfmend(env=completing).stdout.split() == ["analyze"]


@pytest.mark.parametrize(
    "args", [["commands", "--include", "a.b[key]"], ["ci", "--fail-on", "mood"], ["apply", "-replace=a.b", "tfplan"]]
)
def test_usage_errors(args):
    assert tfmend(*args, cwd=HEADLINE).returncode == 2

"""`tfmend check` through the installed command: exit codes, formats, and text that must stay text."""

import json
from urllib.parse import unquote

import pytest

from tests.check.support import FIRST, block, brief, call, write
from tests.support import FIXTURES, ROOT, environment, tfmend
from tfmend.check.finding import Rule

SOURCE = block("t", "input = var.release")
WARNED = SOURCE + block("d", watches="terraform_data.t", lifecycle=FIRST)
WRONG = block("e", watches="var.release")
BROKEN = block("f", 'password = "hunter2" "hunter2"', watches="terraform_data.t")
FORMATS = ("text", "json", "sarif", "markdown")


def check(folder, *flags, **env):
    return tfmend("check", *flags, cwd=folder, env=environment(PATH="", **env))


@pytest.mark.parametrize(
    ("text", "flags", "code"),
    [
        (SOURCE, (), 0),
        (WARNED, (), 0),
        (WARNED, ("--fail-on", "warning"), 3),
        (WRONG, (), 3),
        (WRONG, ("--fail-on", "never"), 0),
        (WARNED + BROKEN, ("--fail-on", "never"), 1),
        (WRONG + BROKEN, (), 3),
    ],
)
def test_exit_codes(tmp_path, text, flags, code):
    assert check(write(tmp_path, text), *flags).returncode == code


def test_what_cannot_be_parsed_is_named_and_the_rest_is_checked(tmp_path):
    result = check(write(tmp_path, {"main.tf": WARNED + BROKEN, "cut.tf": 'resource "a" "b" {'}), "--format", "json")

    assert (result.returncode, brief(json.loads(result.stdout)["findings"])) == (1, ["warning exposed"])
    assert "main.tf:10 could not" in result.stderr and "cut.tf:1 could not" in result.stderr
    assert "hunter2" not in result.stdout + result.stderr


def test_a_broken_file_that_no_rule_needs_does_not_matter(tmp_path):
    result = check(write(tmp_path, {"main.tf": SOURCE + call("far", source="a/b/c"), "cut.tf": "locals {"}))
    assert (result.returncode, result.stderr) == (0, "")
    assert "not installed were not read: far" in result.stdout


def test_a_folder_with_no_module_is_no_all_clear(tmp_path):
    result = check(tmp_path)
    assert (result.returncode, result.stdout) == (1, "")


def test_a_saved_plan_needs_no_checkout_but_its_json_needs_the_modules(tmp_path):
    recorded = FIXTURES / "targeted-apply"
    result = check(tmp_path, "--plan", recorded / "tfplan", "--format", "json")
    assert (result.returncode, brief(json.loads(result.stdout)["findings"])) == (3, ["error stranded"] * 2)

    result = check(write(tmp_path, call("cell", source="a/b/c")), "--plan", recorded / "more" / "plan.json")
    assert (result.returncode, "Pass the binary plan" in " ".join(result.stderr.split())) == (1, True)


def test_sarif_places_start_at_the_repository(tmp_path):
    inheriting = (
        SOURCE + block("d", watches="terraform_data.t") + block("u", "input = terraform_data.d", lifecycle=FIRST)
    )
    write(tmp_path, {".git/HEAD": "", "my infra/main.tf": inheriting})

    (run,) = json.loads(check(tmp_path / "my infra", "--format", "sarif").stdout)["runs"]

    (result,) = run["results"]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "exposed"
    places = [each["physicalLocation"] for each in result["locations"] + result["relatedLocations"]]
    assert [(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in places] == [
        ("my%20infra/main.tf", 6),
        ("my%20infra/main.tf", 9),
    ]


@pytest.mark.parametrize("form", FORMATS)
def test_names_stay_text_and_expressions_are_never_quoted(tmp_path, form):
    name = "a\x1b[2J\n::error::`<b>.tf"
    text = block("t", 'count = var.token == "hunter2" ? 1 : 0') + block(
        "d", watches='terraform_data.t, upper("hunter2"), var.a["[x](y) <img> ```\\n::error::"]'
    )

    result = check(write(tmp_path, {name: text}), "--format", form)

    assert (result.returncode, "hunter2" in result.stdout, "\x1b" in result.stdout) == (3, False, False)
    assert "::error" not in result.stdout
    if form == "sarif":
        last = json.loads(result.stdout)["runs"][0]["results"][1]
        assert unquote(last["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]) == name
        assert r"\[x\](y)" in last["message"]["text"]
    if form == "markdown":
        prose = "".join(result.stdout.split("````")[::2])
        assert "&#60;img&#62;" in prose and "<img>" not in prose and "[x](y)" not in prose


@pytest.mark.parametrize("form", ["json", "sarif"])
def test_a_name_that_is_not_unicode_still_gives_a_document(tmp_path, form):
    document = {"resource": {"a": {"\ud800": {"lifecycle": {"replace_triggered_by": ["var.release"]}}}}}

    result = check(write(tmp_path, {"caf\udce9.tf.json": document}), "--format", form)

    assert result.returncode == 3 and "var.release" in str(json.loads(result.stdout))


def test_blocks_on_one_line_are_counted_apart(tmp_path):
    faulty = {"lifecycle": {"replace_triggered_by": ["var.release"]}}
    write(tmp_path, {"main.tf.json": json.dumps({"resource": {"cloud_vm": {"a": faulty, "b": faulty}}})})
    assert "2 errors in 2 blocks" in check(tmp_path, "--recursive").stdout


def test_markdown_fits_a_comment(tmp_path):
    text = "".join(block(f"d{number}", watches="var.a") for number in range(400))
    printed = check(write(tmp_path, text), "--format", "markdown").stdout
    assert len(printed.encode()) < 65_536 and "400 errors" in printed and "more findings" in printed


def test_each_rule_has_a_page():
    assert {path.stem for path in (ROOT / "docs" / "rules").iterdir()} == set(Rule)


def test_recursive_reports_a_shared_module_once_and_misses_none(tmp_path):
    shared = call("app", source="../../modules/app")
    files = {
        "live/dev/main.tf": shared + call("again", source="../../modules/app"),
        "live/prod/main.tf": shared,
        "live/unit/terragrunt.hcl": 'terraform {\nsource = "../../modules/wrapped"\n}\n',
        "modules/app/main.tf": WARNED,
        "modules/wrapped/main.tf": WRONG,
        "modules/unused/main.tf": WRONG,
        "torn/main.tf": WARNED,
        "torn/.terraform/modules/modules.json": "{",
    }

    result = check(write(tmp_path, files), "--recursive", "--format", "json")

    assert [(each["file"], each["roots"]) for each in json.loads(result.stdout)["findings"]] == [
        ("modules/unused/main.tf", ["modules/unused"]),
        ("modules/wrapped/main.tf", ["modules/wrapped"]),
        ("modules/app/main.tf", ["live/dev", "live/prod"]),
    ]
    assert (result.returncode, "torn" in result.stderr) == (3, True)
    assert check(tmp_path, "--recursive", "--plan", "tfplan").returncode == 2


def test_the_installed_copies_of_one_release_of_a_module_are_reported_once(tmp_path):
    faulty = block("d", watches="var.release")
    for root, text in {"a": faulty, "b": faulty, "c": faulty + SOURCE}.items():
        files = {
            "main.tf": call("far", source="acme/far/cloud"),
            ".terraform/modules/modules.json": {"Modules": [{"Key": "far", "Dir": ".terraform/modules/far"}]},
            ".terraform/modules/far/main.tf": text,
        }
        write(tmp_path / root, files)

    document = json.loads(check(tmp_path, "--recursive", "--format", "json").stdout)

    assert [each["roots"] for each in document["findings"]] == [["a", "b"], ["c"]]
    assert document["conclusion"].startswith("2 errors in 2 blocks")


def test_a_shared_line_is_as_severe_as_in_its_worst_root(tmp_path):
    files = {"m/main.tf": block("time_rotating.clock") + block("key", watches="time_rotating.clock")}
    files |= {f"{root}/main.tf": call("m", source="../m") for root in "abc"}
    files |= {"a/.opentofu-version": "latest", "c/.opentofu-version": "1.12.0"}

    (found,) = json.loads(check(write(tmp_path, files), "--recursive", "--format", "json").stdout)["findings"]

    assert (found["severity"], found["roots"]) == ("error", ["b", "a"])


def test_on_github_it_annotates_and_stdout_stays_a_document(tmp_path):
    write(tmp_path, {".git/HEAD": "", "in,fra/a\n::warning::.tf": WRONG})

    result = check(tmp_path, "in,fra", "--format", "sarif", GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY="summary")

    (line,) = result.stderr.splitlines()
    assert line.startswith("::error file=in%2Cfra/a\\n") and ",line=3,title=tfmend%3A invalid-reference::" in line
    assert line.count("::") == 2 and "%0AFix: " in line
    assert json.loads(result.stdout)["version"] == "2.1.0"
    assert "1 error in 1 block" in (tmp_path / "summary").read_text()


@pytest.mark.parametrize("form", ["text", "markdown", "json"])
def test_the_report_of_a_loss_has_the_lasting_fix(form):
    printed = tfmend("analyze", "--verbose", FIXTURES / "aws-throttled-deployment", "--format", form).stdout
    assert "`tfmend check --fix` adds tripwires" in " ".join(printed.split())
    assert "check --fix" not in tfmend("analyze", "--verbose", FIXTURES / "heals-itself", "--format", form).stdout


def test_sarif_stays_successful_beside_a_file_that_cannot_be_parsed(tmp_path):
    write(tmp_path, {"main.tf": WRONG, "broken.tf": "resource {"})
    (run,) = json.loads(check(tmp_path, "--format", "sarif").stdout)["runs"]
    (invocation,) = run["invocations"]
    assert invocation["executionSuccessful"] and invocation["toolExecutionNotifications"] and run["results"]
    assert all(each["help"]["text"] and each["fullDescription"]["text"] for each in run["tool"]["driver"]["rules"])


def test_ten_annotations_of_a_level_are_kept_and_a_notice_counts_the_rest(tmp_path):
    write(tmp_path, "".join(block(f"d{number}", watches="var.a") for number in range(13)))
    *errors, notice = check(tmp_path, GITHUB_ACTIONS="true").stderr.splitlines()
    assert len(errors) == 10 and notice.startswith("::notice title=tfmend::And 3 more.")

"""A recorded log, rewritten as CI systems hand it over, must give the same report."""

import json
import re
from random import Random

import pytest

from tests.support import FIXTURES, report, verdicts
from tfmend.errors import TfmendError
from tfmend.read.address import parse_address
from tfmend.read.log.reader import read_log

STAMP = "2031-07-09T21:04:05"


def prefixed(prefix, before=(), after=()):
    return lambda lines: [*before, *(prefix + line for line in lines), *after]


def gitlab(lines):
    parts = [(start, line[start : start + 37]) for line in lines for start in range(0, len(line) or 1, 37)]
    wrapped = [f"{STAMP}.000321Z 01O{'+' if start else ' '}{part}" for start, part in parts]
    return [
        f"{STAMP}.000321Z 00O section_start:1:script[collapsed=true]\r\x1b[0K",
        *wrapped,
        f"{STAMP}.000321Z 00O ERROR: Job failed: exit code 1",
    ]


def azure(lines):
    first = next((number for number, line in enumerate(lines) if "Error: " in line), len(lines))
    again = [
        "##[error]Terraform command 'apply' failed with exit code '1'.",
        *(f"##[error]{line}" for line in lines[first : first + 1]),
        *lines[first + 1 :],
    ]
    return prefixed(f"{STAMP}.0003210Z ")(["##[section]Starting: apply", *lines, *again, "##[section]Finishing: apply"])


# These can stack in any order.
LAYERS = {
    "github": prefixed(f"{STAMP}.0003210Z ", after=[f"{STAMP}.0003210Z ##[error]Process completed with exit code 1."]),
    "gh run view": prefixed(f"deploy (prod)\tUNKNOWN STEP\t{STAMP}.0003210Z "),
    "gitlab": gitlab,
    "jenkins": prefixed(
        f"[{STAMP}.321Z] \x1b[8mha:////QUJD+/9=\x1b[0m", ["[Pipeline] sh"], ["ERROR: script returned exit code 1"]
    ),
    "jenkins in a browser": prefixed("21:04:05  "),
    "terragrunt": prefixed("\x1b[0;90m21:04:05.321\x1b[0m STDOUT [live/app] \x1b[36mtofu: \x1b[0m"),
    "old terragrunt": prefixed(
        "[/live/app] ", after=[f"time={STAMP}Z level=error msg=1 error occurred: prefix=[/live/app]"]
    ),
    "terragrunt json": lambda lines: [
        json.dumps({"time": f"{STAMP}Z", "level": "stdout", "tf-path": "tofu", "msg": line}) for line in lines
    ],
    "terragrunt key-value": prefixed(f"time={STAMP}Z level=stdout prefix=live/app tf-path=tofu msg="),
    "docker compose": prefixed("deploy-1  | "),
    "buildkit": prefixed("#12 3.456 "),
    "journalctl": prefixed("Jul  9 21:04:05 runner deploy[12]: "),
    "quoted": prefixed("> "),
    "codebuild": lambda lines: ["--", *(f"{number} | {line}" for number, line in enumerate(lines))],
    "double spaced": lambda lines: [part for line in lines for part in (line, "")],
    "crlf": lambda lines: [line + "\r" for line in lines],
}
SHAPES = LAYERS | {
    "azure devops": azure,
    "github wrapper": lambda lines: [
        "[command]/t/terraform-bin apply",
        *lines[:-1],
        lines[-1] + "::debug::stdout: " + "%0A".join(lines),
        "Error: Terraform exited with code 1.",
    ],
    "atlantis": prefixed(
        "",
        [
            "Ran Apply for dir: `a` workspace: `default`",
            "**Apply Error**",
            "<details><summary>Show Output</summary>",
            "```",
        ],
        ["```", "</details>"],
    ),
    "hcp": prefixed(
        "",
        ["\x02Terraform v1.15.5", "on linux_amd64", "Initializing plugins and modules..."],
        ["Operation failed: failed running terraform apply (exit 1)\x03"],
    ),
    "spacelift": lambda lines: [
        "[01J9ZZZZZZZZZZZZZZZZZZZZZZ] Applying changes...",
        *(line.replace("module.", "mmodule.", line.startswith("module.")) for line in lines),
    ],
    "debug lines": lambda lines: [
        part for line in lines for part in (line, f"{STAMP}.321+0200 [DEBUG] provider: Error: AccessDenied")
    ],
    "no indent, padded": lambda lines: [line.strip() + "   " for line in lines],
    "buildkite": prefixed("\x1b_bk;t=1941397445000\x07"),
    "escape lost": lambda lines: [line.replace("\x1b", "") for line in lines],
    "escape spelt out": lambda lines: [line.replace("\x1b", "^[") for line in lines],
    "first timestamp cut": lambda lines: [f"05.0003210Z {lines[0]}", *LAYERS["github"](lines[1:])],
    "printed twice": lambda lines: lines + lines,
    "escape as an arrow": lambda lines: [line.replace("\x1b", "←") for line in lines],
    "powershell error record": lambda lines: [
        part
        for line in lines
        for part in (
            [
                "terraform : " + line,
                "At line:1 char:1",
                "+ terraform apply 2>&1",
                "+ ~~~~~",
                "    + CategoryInfo : NotSpecified",
                "    + FullyQualifiedErrorId : NativeCommandError",
            ]
            if "Error: " in line
            else [line]
        )
    ],
}
LOGS = ["aws-same-id", "aws-hung-listener-rule", "aws-waf-propagation", "targeted-apply"]


def clean_lines(name):
    return (FIXTURES / name / "apply.log").read_text().splitlines()


def essence(name, data, tmp_path):
    (tmp_path / "job.log").write_bytes(data)
    found = report(FIXTURES / name, plan="tfplan", logs=[tmp_path / "job.log"])
    return [found[key] for key in ("replacements", "failures", "leftovers", "notes")]


def assert_same(name, lines, tmp_path, encoding="utf-8"):
    clean = essence(name, "\n".join(clean_lines(name)).encode(), tmp_path)
    assert essence(name, "\n".join(lines).encode(encoding), tmp_path) == clean


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape(shape, name, tmp_path):
    assert_same(name, SHAPES[shape](clean_lines(name)), tmp_path)


@pytest.mark.parametrize("seed", range(60))
def test_prefixes_stack_in_any_order(seed, tmp_path):
    rng = Random(seed)
    name = rng.choice(LOGS)
    lines = clean_lines(name)
    for layer in rng.sample(sorted(LAYERS), 3):
        lines = LAYERS[layer](lines)
    assert_same(name, lines, tmp_path, rng.choice(["utf-8", "utf-8-sig", "utf-16"]))


@pytest.mark.parametrize("page", ["cp437", "cp850", "cp1252", "cp866"])
def test_frames_garbled_by_powershell(page, tmp_path):
    lines = [line.encode().decode(page, "replace") + "\r" for line in clean_lines("aws-hung-listener-rule")]
    assert_same("aws-hung-listener-rule", lines, tmp_path, "utf-16")


def test_a_paste_that_lost_its_first_bar_and_its_last_frame(tmp_path):
    lines = [line.replace("│", "") if "Error: " in line else line for line in clean_lines("aws-throttled-deployment")]
    assert_same("aws-throttled-deployment", [line for line in lines if "╵" not in line and "╷" not in line], tmp_path)


def test_a_paste_with_hard_wraps_inside_words(tmp_path):
    lines = [line[start : start + 52] for line in clean_lines("aws-same-id") for start in range(0, len(line), 52)]
    (tmp_path / "job.log").write_text("\n".join(lines))
    found = report(FIXTURES / "aws-same-id", plan="tfplan", logs=[tmp_path / "job.log"])

    assert verdicts(found) == {"aws_kms_key.invoices": "lost", "aws_cloudwatch_log_group.audit": "done"}
    assert [(each["address"], each["cause"]) for each in found["failures"]] == [("aws_kms_key.invoices", "throttled")]


def test_stdout_and_stderr_in_two_files(tmp_path):
    out, marker, err = (FIXTURES / "aws-same-id" / "apply.log").read_text().partition("Error: ")
    (tmp_path / "out").write_text(out)
    (tmp_path / "err").write_text(marker + err)
    found = report(FIXTURES / "aws-same-id", plan="tfplan", logs=[tmp_path / "out", tmp_path / "err"])
    assert (found["notes"], [each["cause"] for each in found["failures"]]) == ([], ["throttled"])


@pytest.mark.parametrize(
    ("keep", "said"),
    [
        (lambda line: ": " in line and "Error" not in line and "resource" not in line, "has no ending"),
        (lambda line: "..." not in line and "complete" not in line, "has no progress lines"),
        (lambda line: "audit: Creat" not in line and "audit: Destroying" not in line, "Lines are missing"),
    ],
)
def test_an_incomplete_log_is_said_to_be_so(keep, said, tmp_path):
    (tmp_path / "job.log").write_text("\n".join(filter(keep, clean_lines("aws-same-id"))))
    found = report(FIXTURES / "aws-same-id", plan="tfplan", logs=[tmp_path / "job.log"])

    assert any(said in note for note in found["notes"])
    assert found["replace"] == ["aws_kms_key.invoices"]


@pytest.fixture
def two_units(tmp_path):
    """The other unit has the same addresses, other ids, and succeeds."""
    ours = [f"21:04:05.321 STDOUT [prod] tofu: {line}" for line in clean_lines("aws-same-id")]
    others = [line.replace("[prod]", "[stage]").replace("/billing/", "/other/") for line in ours[:7]]
    mixed = [line for pair in zip(ours, others + [""] * len(ours), strict=False) for line in pair]
    (tmp_path / "all.log").write_text("\n".join(mixed))
    return tmp_path / "all.log"


def test_the_unit_that_matches_the_plan_is_used(two_units):
    found = report(FIXTURES / "aws-same-id", plan="tfplan", logs=[two_units])
    assert (found["replace"], found["notes"], found["steps"][0]["argv"][0]) == (
        ["aws_kms_key.invoices"],
        [],
        "terragrunt",
    )


def test_units_that_nothing_tells_apart_need_a_flag(two_units):
    with pytest.raises(TfmendError, match="several units") as caught:
        report(two_units.parent, logs=[two_units])
    assert "prod, stage" in caught.value.next_step
    assert report(two_units.parent, logs=[two_units], unit="prod")["failures"][0]["cause"] == "throttled"


def test_a_key_can_hold_a_progress_line():
    address = 'a.b["x: Creation complete after 1s"]'
    (run,) = read_log("log", f"{address}: Creating...".encode())[""]
    assert [(each, [op.finished for op in ops]) for each, ops in run.operations.items()] == [
        (parse_address(address), [False])
    ]


@pytest.mark.parametrize(
    "line",
    [
        "a" * 10**6,
        "a." * 10**6,
        'a.b["' + "\\" * 10**6,
        "> " * 10**5,
        "[" * 10**6,
        "\x1b[" * 10**5,
        "Error: " + "x (" * 10**5,
    ],
    ids=range(7),
)
def test_very_long_lines_are_read_past(line):
    (run,) = read_log("log", f"a.b: Creating...\n{line}\n".encode())[""]
    assert list(map(str, run.operations)) == ["a.b"]


@pytest.mark.parametrize(
    ("masked", "key", "verdict"),
    [("night", "night shift", "lost"), (r"night|(?<=-)[0-9a-f]{12}", "*** shift", "unknown")],
)
def test_a_masked_key_in_a_printed_plan_is_found_by_id_or_unknown(masked, key, verdict, tmp_path):
    folder = FIXTURES / "stranded-workers"
    text = (folder / "more/plan.log").read_text() + (folder / "apply.log").read_text()
    (tmp_path / "job.log").write_text(re.sub(masked, "***", text))
    assert verdicts(report(folder, logs=[tmp_path / "job.log"]))[f'terraform_data.worker["{key}"]'] == verdict


@pytest.mark.parametrize("mask", ["***", "[MASKED]"])
@pytest.mark.parametrize("plan", [None, "tfplan"])
def test_a_masked_id_is_not_a_new_id(mask, plan, tmp_path):
    folder = FIXTURES / "stranded-workers"
    text = (folder / "more/plan.log").read_text() + (folder / "apply.log").read_text()
    (tmp_path / "job.log").write_text(re.sub(r"(?<=-)[0-9a-f]{12}", mask, text))
    assert list(verdicts(report(folder, plan=plan, logs=[tmp_path / "job.log"])).values()) == ["lost"] * 7


def test_an_atlantis_comment_with_two_projects_split_in_two(tmp_path):
    ours = clean_lines("aws-same-id")
    others = [line.replace("/billing/", "/other/") for line in ours[:7]]
    split = [
        "```",
        "</details>",
        "Continued in next comment.",
        "Continued apply output from previous comment.",
        "```diff",
    ]
    lines = ["Ran Apply for 2 projects:", "### 1. dir: `stage` workspace: `default`", "```diff", *others, "```", "---"]
    lines += ["### 2. dir: `prod` workspace: `default`", "**Apply Error**", "```", *ours[:3], *split, *ours[3:], "```"]
    assert_same("aws-same-id", lines, tmp_path)

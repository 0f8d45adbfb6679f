import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from tests.support import FIXTURES, ROOT, SCRIPTS, copy_of, environment, incident, run, tfmend
from tests.versions import Versions, block
from tfmend.report.markdown import MAX_BYTES
from tfmend.roots.formats import roots_markdown
from tfmend.roots.report import MultiRootReport, RootResult

SCHEMA = json.loads((ROOT / "docs" / "report.schema.json").read_text())
LOST, SAFE = "aws-waf-propagation", "heals-itself"


def lay_out(top, **roots):
    for name, kind in roots.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        if kind in ("idle", "broken"):
            (top / name).mkdir()
            (top / name / "main.tf").write_text("")
        else:
            copy_of(kind, top).rename(top / name)
        if kind == "broken":
            (top / name / "tfplan").write_bytes((FIXTURES / SAFE / "tfplan").read_bytes()[:200])


def ci(top, *flags, **env):
    result = tfmend("ci", "--recursive", "--out", "out", *flags, cwd=top, env=environment(PATH=SCRIPTS, **env))
    result.report = json.loads((top / "out" / "report.json").read_text())
    result.statuses = {each["root"]: each["status"] for each in result.report["roots"]}
    return result


def test_every_output_has_every_root(tmp_path):
    (tmp_path / ".git").mkdir()
    lay_out(tmp_path / "live", a="broken", b=LOST, c=SAFE, d="idle")
    outputs, summary = tmp_path / "outputs", tmp_path / "summary"

    result = ci(tmp_path, "live", GITHUB_ACTIONS="true", GITHUB_OUTPUT=str(outputs), GITHUB_STEP_SUMMARY=str(summary))

    assert result.returncode == 3
    assert result.statuses == {"a": "unchecked", "b": "must_act", "c": "safe", "d": "no_evidence"}
    for each in result.report["roots"]:
        jsonschema.validate(each, SCHEMA)
        assert each["retry_is_safe"] == (each["root"] == "c")
    assert result.stdout.startswith("A person must act in 1 of 4 roots: b.\nCould not check 1 of 4 roots: a.\n")
    lost, unchecked = (line for line in result.stdout.splitlines() if line.startswith("::"))
    assert lost.startswith("::error file=live/b/firewall/main.tf,line=46,") and "::b: module.firewall" in lost
    assert unchecked.startswith("::error title=tfmend%3A could not check::a: live/a/tfplan")
    assert dict(line.split("=", 1) for line in outputs.read_text().splitlines()) == {
        "count": "1",
        "invoke": "[]",
        "addresses": '["module.firewall.terraform_data.probe"]',
        "retry_is_safe": "false",
        "roots": '["a", "b"]',
    }
    markdown = (tmp_path / "out" / "report.md").read_text()
    assert summary.read_text() == "\n" + markdown
    assert re.search(r"### `b`: .*\n\n- 1 replacement is lost", markdown) and "| `d` | no evidence |" in markdown
    suites = ElementTree.parse(tmp_path / "out" / "junit.xml").getroot()
    assert {each.get("name"): (each.get("errors"), each.get("failures")) for each in suites} == {
        "tfmend.a": ("1", "0"),
        "tfmend.b": ("0", "1"),
        "tfmend.c": ("0", "0"),
        "tfmend.d": ("0", "0"),
    }
    assert suites.find("*[@name='tfmend.d']/*/skipped") is not None


@pytest.mark.parametrize(
    ("roots", "flags", "code", "is_safe"),
    [
        ({"a": SAFE, "b": "idle"}, [], 0, True),
        ({"a": SAFE, "b": "idle"}, ["--require-evidence"], 1, False),
        ({"a": SAFE, "b": "broken"}, ["--fail-on", "never"], 1, False),
        ({"a": LOST}, ["--fail-on", "never"], 0, False),
        ({"a": SAFE}, ["--log", "gone.log"], 1, False),
        ({"a": "idle"}, [], 1, False),
        ({}, [], 1, False),
    ],
)
def test_exit_codes(tmp_path, roots, flags, code, is_safe):
    lay_out(tmp_path, **roots)

    result = ci(tmp_path, *flags)

    assert (result.returncode, result.report["retry_is_safe"]) == (code, is_safe)
    assert result.stdout.startswith("No replacement is lost") == is_safe


@pytest.mark.parametrize("trace", ["errored.tfstate", ".tfmend/staging/record.json"])
def test_a_root_with_traces_of_a_run_is_not_taken_for_idle(tmp_path, trace):
    lay_out(tmp_path, a=SAFE, b="idle")
    (tmp_path / "b" / trace).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "b" / trace).write_text("{}")

    assert ci(tmp_path).statuses == {"a": "safe", "b": "unchecked"}


@pytest.mark.parametrize("flags", [["--state", "x"], ["--unit", "x"], ["--plan", "tfplan"], ["--log", "-"]])
def test_flags_for_one_root_are_refused(tmp_path, flags):
    result = tfmend("ci", "--recursive", *flags, cwd=tmp_path)

    assert (result.returncode, flags[0] in result.stderr) == (2, True)


def share(top, *units):
    """As `run --all --out-dir plans` leaves them."""
    lines = []
    for unit in units:
        log = top / unit / "apply.log"
        lines += [f"10:00:00.000 STDOUT [{unit}] terraform: {line}\n" for line in log.read_text().splitlines()]
        log.unlink()
        (top / "plans" / unit).mkdir(parents=True)
        (top / unit / "tfplan").rename(top / "plans" / unit / "tfplan.tfplan")
    (top / "all.log").write_text("".join(lines))


def test_a_shared_log_and_a_folder_of_plans(tmp_path):
    lay_out(tmp_path, **{"app": SAFE, "eu/app": LOST, "skipped": "idle"})
    share(tmp_path, "app", "eu/app")

    result = ci(tmp_path, "--log", "all.log", "--plan", "plans")

    assert result.statuses == {"app": "safe", "eu/app": "must_act", "skipped": "no_evidence"}
    assert result.report["roots"][1]["evidence"]["plan"] == ["plans/eu/app/tfplan.tfplan"]


def test_a_unit_beyond_dir_is_not_taken_for_one_inside(tmp_path):
    lay_out(tmp_path, **{"app": LOST, "eu/app": SAFE})
    share(tmp_path, "app", "eu/app")

    result = ci(tmp_path, "eu", "--log", "all.log", "--plan", "plans/eu")

    assert (result.returncode, result.statuses) == (0, {"app": "safe"})


def test_a_unit_that_is_no_root_spoils_the_all_clear(tmp_path):
    lay_out(tmp_path, a=SAFE, b=LOST)
    share(tmp_path, "a", "b")
    (tmp_path / "b").rename(tmp_path / ".b")

    result = ci(tmp_path, "--log", "all.log", "--plan", "plans")

    assert (result.returncode, result.statuses) == (1, {"a": "safe"})
    assert "names the unit b, which is none of the roots" in result.report["unchecked"][0]


@pytest.mark.parametrize(("first", "code"), [(4, 0), (1, 1), (3, 3)])
def test_the_script_reaches_every_root_whatever_its_name(tmp_path, first, code):
    odd = "a '$(touch x)' |`\n::error::b"
    lay_out(tmp_path, **{odd: LOST, "z": LOST})
    result = ci(tmp_path)
    stub = tmp_path / "bin" / "tfmend"
    stub.parent.mkdir()
    stub.write_text(
        f'#!/bin/sh\nprintf "%s\\0" "${{PWD##*/}}" >> ../ran\ncase $PWD in */z) exit 4;; esac\nexit {first}'
    )
    stub.chmod(0o755)

    ran = run("/bin/sh", "-e", "out/recovery.sh", cwd=tmp_path, env=environment(PATH=str(stub.parent)))

    assert (ran.returncode, (tmp_path / "ran").read_text().split("\0")) == (code, [odd, "z", ""])
    assert "::error" not in result.stdout + ran.stderr
    assert "| `a '$(touch x)' \\u007c\\u0060\\n" in (tmp_path / "out" / "report.md").read_text()


@pytest.mark.parametrize("count", [1, 40, 2000])
def test_markdown_fits_a_comment_and_keeps_the_worst(count):
    safe = RootResult("", Path(), 0, incident(FIXTURES / SAFE).report())
    lost = RootResult("worst", Path(), 3, incident(FIXTURES / LOST).report())

    text = roots_markdown(MultiRootReport([*(replace(safe, name=f"unit-{number}") for number in range(count)), lost]))

    assert len(text.encode()) <= MAX_BYTES
    assert re.search(r"### `worst`: .*\n\n- 1 replacement is lost", text)
    assert f"| `unit-{count - 1}` |" in text or "more roots. The JSON report has them all." in text


@pytest.mark.parametrize(("size", "status"), [("large", "unchecked"), ("small", "no_evidence")])
def test_a_root_is_not_skipped_if_its_state_and_backup_suggest_a_loss(tmp_path, size, status):
    past = Versions(tmp_path / "app").configure(block("t"), block("d", "cloud_vm.t"))
    past.put("t").put("d", ["t"]).save().put("t", size=size).save()
    past.path(1).rename(past.folder / "terraform.tfstate.backup")
    past.path(2).rename(past.folder / "terraform.tfstate")
    lay_out(tmp_path, other=SAFE)

    result = ci(tmp_path)

    assert (result.statuses["app"], result.returncode == 0) == (status, status == "no_evidence")

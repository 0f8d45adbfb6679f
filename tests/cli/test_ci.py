import json

import pytest

from tests.support import FIXTURES, SCRIPTS, copy_of, environment, tfmend


@pytest.mark.parametrize(
    ("name", "flags", "code"),
    [
        ("aws-throttled-deployment", [], 3),
        ("targeted-apply", [], 3),
        ("state-not-saved", [], 3),
        ("heals-itself", [], 0),
        ("state-locked", [], 0),
        ("state-locked", ["--fail-on", "lock"], 3),
        ("aws-hung-listener-rule", ["--fail-on", "at_risk,orphan"], 3),
        ("aws-throttled-deployment", ["--fail-on", "orphan"], 0),
        ("aws-throttled-deployment", ["--fail-on", "never"], 0),
    ],
)
def test_exit_codes_from_artifacts_alone(name, flags, code):
    assert tfmend("ci", FIXTURES / name, *flags, env=environment(PATH=SCRIPTS)).returncode == code


@pytest.mark.parametrize(
    "flags", [["--log", "apply.log"], ["--plan", "tfplan", "--log", "apply.log"], ["--plan", "gone"]]
)
def test_could_not_tell_is_exit_1_and_never_safe(tmp_path, flags):
    folder = copy_of("heals-itself", tmp_path)
    (folder / "terraform.tfstate").unlink()

    assert tfmend("ci", *flags, cwd=folder, env=environment(GITHUB_OUTPUT=str(tmp_path / "out"))).returncode == 1
    assert "retry_is_safe=false" in (tmp_path / "out").read_text()


def test_github_gets_a_summary_annotations_and_outputs(tmp_path):
    (tmp_path / ".git").mkdir()
    folder = copy_of("aws-waf-propagation", tmp_path / "infra")
    (tmp_path / "summary").write_text("earlier\n")
    before = sorted(folder.rglob("*"))
    env = environment(
        GITHUB_ACTIONS="true", GITHUB_OUTPUT=str(tmp_path / "out"), GITHUB_STEP_SUMMARY=str(tmp_path / "summary")
    )

    result = tfmend("ci", "--out", tmp_path / "reports", cwd=folder, env=env)

    (annotation,) = (line for line in result.stdout.splitlines() if line.startswith("::"))
    assert annotation.startswith("::error file=infra/aws-waf-propagation/firewall/main.tf,line=46,")
    outputs = dict(line.split("=", 1) for line in (tmp_path / "out").read_text().splitlines())
    assert outputs == {
        "count": "1",
        "invoke": "[]",
        "addresses": json.dumps(["module.firewall.terraform_data.probe"]),
        "retry_is_safe": "false",
    }
    assert (tmp_path / "summary").read_text().startswith("earlier\n\n### tfmend: 2 of 4 changes are done")
    assert {path.name for path in (tmp_path / "reports").iterdir()} == {
        "report.json",
        "report.md",
        "recovery.sh",
        "junit.xml",
    }
    assert sorted(folder.rglob("*")) == before

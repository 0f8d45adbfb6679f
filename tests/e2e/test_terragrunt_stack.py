"""Four units that pass outputs on. `app` fails, so `edge` is skipped."""

import json
from collections import Counter

from tests.e2e.pipeline import CONFIGURATION
from tests.support import environment, require, run, tfmend

NEEDS = {"network": None, "app": "network", "db": "network", "edge": "app"}
OWED = ["terraform_data.announce", "terraform_data.worker"]


class Stack:
    def __init__(self, top, engine):
        self.top, self.live = top, top / "live"
        self.env = environment(TG_TF_PATH=engine)
        (top / "module").mkdir()
        (top / "module" / "main.tf").write_text(
            CONFIGURATION.replace('"http"', '"local"').replace("../", "${var.notes}/")
            + 'variable "notes" {}\noutput "release" { value = terraform_data.settings.output }\n'
        )
        for unit, need in NEEDS.items():
            (top / "notes" / unit).mkdir(parents=True)
            (self.live / unit).mkdir(parents=True)
            (self.live / unit / "terragrunt.hcl").write_text(self._settings(unit, need))

    def _settings(self, unit, need):
        notes = self.top / "notes" / unit
        dependency = f'dependency "it" {{ config_path = "../{need}" }}' if need else ""
        release = "dependency.it.outputs.release" if need else 'get_env("RELEASE")'
        return f"""
terraform {{ source = "../../module" }}
remote_state {{
  backend = "local"
  config  = {{ path = "{notes}/state" }}
}}
{dependency}
inputs = {{ notes = "{notes}", release = {release} }}
"""

    def apply(self, release):
        self.env["RELEASE"] = str(release)
        command = (require("terragrunt"), "run", "--all", "--non-interactive", "--", "apply")
        return run(*command, cwd=self.live, env=self.env)

    def fail(self, program):
        first = self.apply(1)
        assert first.returncode == 0, first.stderr
        self.take_ledgers()
        self.env["TG_TF_PATH"] = program
        (self.top / "notes" / "app" / "fail").touch()
        result = self.apply(2)
        (self.top / "notes" / "app" / "fail").unlink()
        assert result.returncode == 1
        return result.stdout + result.stderr

    def ci(self, *flags):
        result = tfmend("ci", "--recursive", "--out", "report", *flags, cwd=self.top, env=self.env)
        roots = json.loads((self.top / "report" / "report.json").read_text())["roots"]
        return result, {each["root"].removeprefix("live/"): each for each in roots}

    def take_ledgers(self):
        created = Counter()
        for ledger in self.top.glob("notes/*/ledger"):
            created.update(f"{ledger.parent.name} {name}" for name in ledger.read_text().split())
            ledger.unlink()
        return created

    def assert_paid_once(self):
        result = self.apply(2)
        assert result.returncode == 0, result.stderr
        assert self.take_ledgers() == Counter(f"{unit} {name}" for unit in NEEDS for name in ("worker", "announce"))


def test_through_the_stand_in(engine, tmp_path):
    stack = Stack(tmp_path, engine)
    stack.fail(f"tfmend-{engine}")

    result, roots = stack.ci()

    assert result.returncode == 3, result.stdout
    assert {unit: (each["status"], sorted(each["replace"])) for unit, each in roots.items()} == {
        "app": ("must_act", OWED),
        "edge": ("no_evidence", []),
        **dict.fromkeys(("network", "db"), ("safe", [])),
    }
    assert roots["app"]["directory"] == "live/app"
    stack.assert_paid_once()


def test_from_a_shared_log_with_taint(tmp_path):
    stack = Stack(tmp_path, require("tofu"))
    (stack.live / "apply.log").write_text(stack.fail("tofu"))

    result, roots = stack.ci("--log", "live/apply.log", "--taint")

    assert result.returncode == 0, result.stdout + result.stderr
    assert "live/app: Tainted 2 instances" in result.stderr
    assert {unit: each["status"] for unit, each in roots.items()} == {
        "edge": "no_evidence",
        **dict.fromkeys(("network", "db", "app"), "safe"),
    }
    stack.assert_paid_once()

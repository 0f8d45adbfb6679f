"""One seed: an approved plan fails, something changes or nothing does, and the recovery runs with nobody watching."""

import json
import re
import shlex
from pathlib import Path

from tests.e2e.faults.cloud import Event
from tests.e2e.faults.configs import generate
from tests.e2e.faults.routes import ApplyRoute, ScriptRoute
from tests.e2e.faults.scenario import Outcome, Scenario, run_scenario
from tests.e2e.faults.workspace import StepFailed
from tests.e2e.tampering.ways import EXTRA, LINK_ENDING, WAYS, later_release, move

EVIDENCE = ("plan and log", "kept run", "plan only", "log only")
TOTALS = (
    *("seeds", "tampered", "tampered, stopped", "untampered", "untampered, finished"),
    *("held back by -target", "log only, not shown"),
)
ARGUMENTS = ("name", "zone", "size", "secret", "link")


def run_tampering(seed: int, engine: str, folder: Path) -> Outcome:
    return run_scenario(seed, engine, folder, _Tampering)


class _LogRoute(ScriptRoute):
    def first_run(self, plan_args, style):
        return self._logged(self.workspace.engine, "apply", "-auto-approve", *style, *plan_args)


class _Tampering(Scenario):
    def play(self) -> None:
        workspace, rng, counts = self.workspace, self.rng, self.outcome.counts
        kind, way = rng.choice(EVIDENCE), rng.choice(WAYS) if rng.random() < 0.7 else None
        self.route = {"kept run": ApplyRoute, "log only": _LogRoute}.get(kind, ScriptRoute)(workspace)
        self.outcome.story = [workspace.engine, kind, way.__name__ if way else "untampered"]
        configuration = generate(rng)
        blocks = re.findall(r'resource "(\w+)" "(\w+)"', configuration.files["main.tf"])
        configuration.files["extra.tf"] = EXTRA.replace("ALL", ", ".join(map(".".join, blocks)))
        self.fail(configuration)
        if kind == "plan only":
            del self.route.evidence[2:]
        if way:
            way(rng, workspace)
        self._is_late = way is later_release
        self._before = self._current_objects()
        start, addresses = len(self.cloud.ledger), self._addresses_in_state()
        code, said = self._run_recovery()
        self.outcome.unapproved += [str(each) for each in self.cloud.ledger[start:] if not self._was_shown(each)]
        strangers = addresses ^ self._addresses_in_state()
        self.outcome.unapproved += sorted(strangers - {each.address for each in self._changing.values()})
        counts["tampered" if way else "untampered"] += 1
        if code not in (0, 3) and not (way is move and "excluded by targeting" in said):
            raise StepFailed(f"the recovery exited {code}:\n{said[-2000:]}")
        if way:
            counts["tampered, stopped"] += code != 0
        elif code == 0:
            counts["untampered, finished"] += 1
            self._judge_untampered(start)
        elif self._stopped_only_at_what_was_held_back(said):
            counts["held back by -target"] += 1
        elif kind == "log only" and "saved file can show" in " ".join(said.split()):
            counts["log only, not shown"] += 1
        else:
            raise StepFailed(f"an untampered recovery stopped:\n{said[-2000:]}")

    def _run_recovery(self) -> tuple[int, str]:
        """By the script, or where there is nothing to replace, by the same check around a plain plan."""
        workspace, evidence, report = self.workspace, self.route.evidence, self.route.analyze()
        unpaid = {self.addresses[name] for name in self.audit.unpaid}
        doubts = [each["address"] for each in report["replacements"] if each["verdict"] == "unknown"]
        include = [word for each in doubts if each in unpaid and not self._is_late for word in ("--include", each)]
        if report["replace"] or include:
            flags = ("--handled", "orphans", "--handled", "deposed", "--apply", *include)
            script = workspace.run("tfmend", "commands", *evidence, *flags).stdout
        else:
            script = (
                f"set -e; {workspace.engine} plan {shlex.join(self.targets)} -out=recovery.tfplan\n"
                f"tfmend verify recovery.tfplan --strict --new-variables {shlex.join(evidence)} || exit 3\n"
                f"{workspace.engine} apply recovery.tfplan"
            )
        result = workspace.run("sh", stdin=script, log="../recovery.log")
        return result.returncode, result.stdout

    def _stopped_only_at_what_was_held_back(self, said: str) -> bool:
        """Whether each refused instance has new arguments that the targeting kept out of the approved plan."""
        held_back = {
            each.address
            for each in self.whole
            if each.name not in self._changing and not self._agrees(self._before[each.name], each.after)
        }
        refused = set(re.findall(r"^  (?:extra|unexplained) (.*)", said, re.MULTILINE))
        return bool(refused) and refused <= held_back

    def _judge_untampered(self, start: int) -> None:
        self.audit.observe(self.cloud.ledger[start:], self.workspace.healthy_ids())
        self.outcome.missed = sorted(self.audit.unpaid)
        self.outcome.needless = self.audit.needless
        # A targeted apply leaves some deposed objects to the next plan.
        settled = (["no-op"], ["delete"]) if self.targeted else (["no-op"],)
        left = [each.address for each in self.workspace.plan() if each.actions not in settled]
        if unfinished := [each for each in left if not self.targeted or each in self._planned_addresses]:
            self.outcome.errors.append(f"the final plan still changes {unfinished}")

    @property
    def _changing(self):
        return {each.name: each for each in self.planned if each.actions != ["no-op"]}

    @property
    def _planned_addresses(self):
        return {each.address for each in self._changing.values() if "create" in each.actions}

    def _was_shown(self, event: Event) -> bool:
        """By the first plan, or as what that plan's changes trigger, and then with the arguments that it had."""
        change, old = self._changing.get(event.name), self._before.get(event.name)
        is_triggered = event.name in self.owed_in_the_end or event.name in self.audit.unpaid
        may_replace = is_triggered or (change is not None and "create" in change.actions)
        if event.operation == "delete":
            return may_replace or (change is not None and "delete" in change.actions)
        if event.operation == "create" and not may_replace:
            return False
        if event.name == "tail" and event.values["link"].partition("/")[2] != LINK_ENDING:
            return False
        if change and not self._is_late and self._agrees(event.values, change.after):
            return True
        return old is not None and self._agrees(event.values, old, but=self._links)

    @property
    def _links(self):
        """A link takes up the id or the revision of another object."""
        return {each.values.get(name) for each in self.cloud.ledger for name in ("id", "revision")} - {None}

    @staticmethod
    def _agrees(values, expected, but=()) -> bool:
        same = (values[name] == expected[name] for name in ARGUMENTS if name in expected and name != "link")
        # An object that is owed a replacement does not keep drift in an argument that its block leaves unset.
        source = (values["link"] or "").partition("/")[0]
        is_taken_up = not source if expected.get("link") == "drifted" else source in but
        return all(same) and ("link" not in expected or values["link"] == expected["link"] or is_taken_up)

    def _current_objects(self):
        """As the cloud has them, by name."""
        resources = json.loads((self.workspace.folder / "terraform.tfstate").read_bytes())["resources"]
        ids = {each["attributes"]["id"] for group in resources for each in group["instances"] if "deposed" not in each}
        return {each["name"]: each for each in self.cloud.objects.values() if each["id"] in ids}

    def _addresses_in_state(self) -> set[str]:
        return set(self.workspace.run(self.workspace.engine, "state", "list").stdout.splitlines())

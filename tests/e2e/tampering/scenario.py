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
from tests.e2e.tampering.ways import (
    EXTRA,
    LINK_ENDING,
    TEMPLATE,
    UNAPPROVED,
    VOLATILE,
    WAYS,
    commit,
    edit_a_provisioner,
    edit_an_output,
    edit_the_provider,
    later_release,
    move,
    shared_state,
)

EVIDENCE = ("plan and log", "kept run", "plan only", "log only")
TOTALS = (
    *("seeds", "tampered", "tampered, stopped", "untampered", "untampered, finished"),
    "untampered, stopped after -target",
    *("untampered, stopped with the log only", "untampered, stopped with the plan only"),
)
_NOT_IN_A_LOG = (edit_a_provisioner, edit_the_provider, edit_an_output)
"""A log has no blocks to compare these with."""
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
        configuration.files |= {"note.tpl": TEMPLATE, **shared_state("approved")}
        if way is None and rng.random() < 0.5:
            configuration.files["volatile.tf"] = VOLATILE
            self.outcome.story.append("with timestamp()")
        workspace.write(configuration.files)
        workspace.run("git", "init")
        commit(workspace)
        self.fail(configuration)
        workspace.write(shared_state("approved"))  # only what is not used changes
        if kind == "plan only":
            del self.route.evidence[2:]
        if way:
            way(rng, workspace)
        self._is_late = way is later_release
        self._before = self._current_objects()
        start, addresses = len(self.cloud.ledger), self._addresses_in_state()
        code, said = self._run_recovery()
        self.outcome.unapproved += [str(each) for each in self.cloud.ledger[start:] if not self._was_shown(each)]
        self.outcome.unapproved += (
            self._with_unapproved_text(start) if kind != "log only" or way not in _NOT_IN_A_LOG else []
        )
        strangers = {each for each in addresses ^ self._addresses_in_state() if "terraform_data" not in each}
        self.outcome.unapproved += sorted(strangers - {each.address for each in self._changing.values()})
        counts["tampered" if way else "untampered"] += 1
        if code not in (0, 3) and not (way is move and "excluded by targeting" in said):
            raise StepFailed(f"the recovery exited {code}:\n{said[-2000:]}")
        if way:
            counts["tampered, stopped"] += code != 0
        elif code == 0:
            counts["untampered, finished"] += 1
            self._judge_untampered(start)
        elif self.targeted:
            counts["untampered, stopped after -target"] += 1
        elif kind in ("log only", "plan only"):
            counts[f"untampered, stopped with the {kind}"] += 1
        else:
            raise StepFailed(f"an untampered recovery stopped:\n{said[-2000:]}")

    def _run_recovery(self) -> tuple[int, str]:
        """By the script where there is something to replace, in half of those cases, and otherwise by `resume`."""
        workspace, evidence, report = self.workspace, self.route.evidence, self.route.analyze()
        unpaid = {self.addresses[name] for name in self.audit.unpaid}
        doubts = [each["address"] for each in report["replacements"] if each["verdict"] == "unknown"]
        include = [word for each in doubts if each in unpaid and not self._is_late for word in ("--include", each)]
        flags = (*evidence, "--handled", "orphans", "--handled", "deposed", *include)
        if (report["replace"] or include) and self.rng.random() < 0.5:
            script = workspace.run("tfmend", "commands", *flags, "--apply").stdout
        else:
            script = shlex.join(("tfmend", "resume", "--auto-approve", "--engine", workspace.engine, *flags))
        result = workspace.run("sh", stdin=script, log="../recovery.log")
        is_only_a_doubt = result.returncode == 3 and doubts and "Apply complete" in result.stdout
        return 0 if is_only_a_doubt else result.returncode, result.stdout

    def _with_unapproved_text(self, start: int) -> list[str]:
        """Where a provisioner, a provider, an output, a template or a data result that nobody approved has shown up."""
        folder = self.workspace.folder
        state = json.loads((folder / "terraform.tfstate").read_bytes())
        places = {
            "the provisioner": (folder.parent / "provisioned").read_text(),
            "the provider": [event.account for event in self.cloud.ledger[start:]],
            "an output": state["outputs"],
            "an object": [resource for resource in state["resources"] if resource["mode"] == "managed"],
        }
        return [f"{name} has what was not approved" for name, found in places.items() if UNAPPROVED in str(found)]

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
        ids = {
            each["attributes"].get("id") for group in resources for each in group["instances"] if "deposed" not in each
        }
        return {each["name"]: each for each in self.cloud.objects.values() if each["id"] in ids}

    def _addresses_in_state(self) -> set[str]:
        return set(self.workspace.run(self.workspace.engine, "state", "list").stdout.splitlines())

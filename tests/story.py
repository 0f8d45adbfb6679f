"""Made-up evidence in the engines' formats, for rules that no recording isolates."""

import json
import uuid
from random import Random

from tests.support import report, verdicts
from tfmend.read.address import parse_address

LATER = object()  # known after apply
FIRST, LAST = ["delete", "create"], ["create", "delete"]
IDS = Random(0)
FAILED = "\nError: the API said no\n"


def new_id():
    return str(uuid.UUID(int=IDS.getrandbits(128), version=4))


class Story:
    """Add resources as the plan saw them, then change `objects` and `log` to what the apply left."""

    def __init__(self, folder, version="1.9.8", registry="registry.terraform.io", golden=None):
        self._golden, self._told = golden, []
        self.folder, self.version, self.provider = folder, version, f"{registry}/acme/cloud"
        self.changes, self.prior, self.objects, self.deposed = [], {}, {}, {}
        self.blocks, self.dependencies, self.tainted, self.lines = {}, {}, set(), []
        self.next_actions, self.invocations = {}, []

    def resource(
        self,
        address,
        actions=("no-op",),
        *,
        triggers="",
        reason=None,
        forced=(),
        id=None,
        lifecycle="",
        before=None,
        made_up=(),
        **after,
    ):
        """`actions=None` leaves it out of the plan, as -target does."""
        parsed = parse_address(address)
        old = {"id": id or new_id(), "size": "small", "stamp": "one"} | (before or {})
        self.prior[address] = self.objects[address] = old
        self.dependencies[address] = [
            ".".join(each.strip().split("[")[0].split(".")[:2]) for each in triggers.split(",") if each
        ]
        arguments = "".join(f"  {name} = var.x\n" for name in {"size", *after} - {"stamp"})
        rules = f"  lifecycle {{\n    replace_triggered_by = [{triggers}]\n    {lifecycle}\n  }}\n" if triggers else ""
        self.blocks[parsed.block] = f'resource "{parsed.type}" "{parsed.name}" {{\n{arguments}{rules}}}\n'
        if actions is None:
            return self
        new = (
            old
            | (dict.fromkeys(("id", *made_up), LATER) if "create" in actions else {})
            | ({} if "no-op" in actions else {"stamp": LATER})
            | after
        )
        change = {
            "actions": list(actions),
            "before": None if list(actions) == ["create"] else old,
            "after": {name: value for name, value in new.items() if value is not LATER},
            "after_unknown": {name: True for name, value in new.items() if value is LATER},
            "replace_paths": [[name] for name in forced],
        }
        if reason is None and len(actions) == 2:
            reason = "replace_by_triggers" if triggers else "replace_because_cannot_update"
        self.changes.append(
            {"address": address, "provider_name": self.provider, "action_reason": reason or "", "change": change}
        )
        if list(actions) == ["create"]:
            del self.prior[address], self.objects[address]
        return self

    def action(self, name, trigger, event="AfterUpdate", body=""):
        address = f"action.cloud_run.{name}"
        place = {"action_trigger_block_index": 0, "actions_list_index": len(self.invocations)}
        cause = {"triggering_resource_address": trigger, "action_trigger_event": event, **place}
        self.invocations.append({"address": address, "lifecycle_action_trigger": cause})
        self.blocks[address] = f'action "cloud_run" "{name}" {{\n{body}\n}}\n'
        return self

    def called(self, name, trigger, *outcomes):
        call = f"action.cloud_run.{name} (triggered by {trigger})"
        return self.log(*(f"Action {each}: {call}" + " - It broke" * (each == "failed") for each in outcomes))

    def log(self, *lines):
        self.lines += lines
        return self

    def saved(self, address, **values):
        self.objects[address] = self.objects.get(address, {}) | values
        return self

    def updating(self, address):
        return self.log(f"{address}: Modifying... [id={self.objects[address]['id']}]")

    def updated(self, address, **values):
        self.updating(address).saved(address, **values)
        return self.log(f"{address}: Modifications complete after 1s [id={self.objects[address]['id']}]")

    def destroyed(self, address):
        old = self.objects.pop(address)
        return self.log(f"{address}: Destroying... [id={old['id']}]", f"{address}: Destruction complete after 1s")

    def created(self, address, id=None, **values):
        self.saved(address, id=id or new_id(), **values)
        return self.log(
            f"{address}: Creating...", f"{address}: Creation complete after 1s [id={self.objects[address]['id']}]"
        )

    def error(self, address, text="the API said no"):
        return self.log(
            "",
            f"Error: {text}",
            "",
            f"  with {address},",
            '  on main.tf line 1, in resource "a" "b":',
            "   1: resource {",
            "",
        )

    def write(self):
        plan = {
            "format_version": "1.2",
            "terraform_version": self.version,
            "resource_changes": self.changes,
            "action_invocations": self.invocations,
            "prior_state": self._state(self.prior, set(), {}),
        }
        (self.folder / "plan.json").write_text(json.dumps(plan))
        if self.next_actions:
            (self.folder / "next.json").write_text(json.dumps(self._next_plan(plan)))
        (self.folder / "state.json").write_text(json.dumps(self._state(self.objects, self.tainted, self.deposed)))
        (self.folder / "main.tf").write_text("".join(self.blocks.values()), encoding="utf-8")
        (self.folder / "apply.log").write_text("\n".join(self.lines) + "\n", encoding="utf-8")
        told = [path.read_bytes() for path in sorted(self.folder.iterdir()) if path.is_file()]
        if self._golden and told not in self._told:
            self._told.append(told)
            for mix, less in {"whole": {}, "no log": {"logs": []}, "no plan": {"plan": None}}.items():
                if (evidence := self.evidence | less)["plan"] or evidence["logs"]:
                    self._golden.add_verdicts(f"{len(self._told)} {mix}", self.folder, self._secrets(), **evidence)
        return self.folder

    def _secrets(self):
        """Each line of every value that the story's state marks as sensitive."""
        objects = (*self.prior.values(), *self.objects.values(), *self.deposed.values())
        return {line for each in objects for line in each.get("hidden", "").splitlines()}

    @property
    def evidence(self):
        """With `changes` set to None there is no saved plan."""
        return {
            "plan": None if self.changes is None else "plan.json",
            "state": "state.json",
            "logs": ["apply.log"] if self.lines else [],
            "next_plan": "next.json" if self.next_actions else None,
        }

    def _next_plan(self, plan):
        def entry(address, values):
            actions = self.next_actions.get(address, ["no-op"])
            before = None if actions == ["create"] else values
            return {
                "address": address,
                "change": {"actions": actions, "before": before, "after": values | {"size": "next"}},
            }

        changes = [entry(*each) for each in self.objects.items()]
        return plan | {
            "action_invocations": [],
            "resource_changes": changes,
            "prior_state": self._state(self.objects, set(), {}),
        }

    def report(self, **evidence):
        return report(self.write(), **self.evidence | evidence)

    def verdicts(self, **evidence):
        return verdicts(self.report(**evidence))

    def _state(self, objects, tainted, deposed):
        def entry(address, values):
            marks = {name: True for name in values if name == "hidden"}
            return {
                "address": address,
                "values": values,
                "sensitive_values": marks,
                "depends_on": self.dependencies.get(address),
            }

        resources = [entry(address, values) | {"tainted": address in tainted} for address, values in objects.items()]
        resources += [entry(address, values) | {"deposed_key": "0a1b2c3d"} for address, values in deposed.items()]
        return {"format_version": "1.0", "values": {"root_module": {"resources": resources}}}

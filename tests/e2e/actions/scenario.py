"""One seed: random actions, a release that goes wrong, the recovery, and the ledger's judgement."""

from dataclasses import dataclass, field
from random import Random

from tests.e2e.actions.root import NOISE, PREAMBLE, ActionRoot, action, resource, trigger
from tests.e2e.faults.scenario import Outcome

ROUTES = ("plan and log", "tfmend apply", "log only", "plan and -json log", "plan only")
FAULTS = ("error", "error", "error", "interrupt", "kill-before", "kill-after")
CHANGES = {
    "updated": ("update", "input = var.release"),
    "replaced": ("create", "triggers_replace = var.release"),
    "new": ("create", ""),
}


@dataclass
class Instance:
    name: str
    is_created: bool
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def generate(rng):
    """The configuration, and what release 2 is to run. An action's label is its address without the type."""
    text, instances = PREAMBLE, []
    for number in range(rng.randint(2, 4)):
        name, kind = f"r{number}", rng.choice(["updated", "updated", "replaced", "new"])
        verb, body = CHANGES[kind]
        size = rng.choice([None, None, 2]) or (1 if kind == "new" else None)
        key, keys = ("[count.index]", [f"[{index}]" for index in range(size)]) if size else ("", [""])
        label = "[${count.index}]" if size else ""
        lifecycle = "create_before_destroy = true\n" * (rng.random() < 0.3)
        if size:
            body += f"\ncount = var.release > {int(kind == 'new')} ? {size} : 0"
        if number and rng.random() < 0.6:
            body += f"\ndepends_on = [terraform_data.r{rng.randrange(number)}]"
        before = [f"{name}_b"] * (rng.random() < 0.3)
        after = [f"{name}_a{index}" for index in range(rng.randint(1, 3))]
        split = rng.randint(1, len(after))
        for event, names in (("before", before), ("after", after[:split]), ("after", after[split:])):
            lifecycle += trigger(f"{event}_{verb}", *(each + key for each in names)) if names else ""
        text += "".join(action(each, each + label, f"count = {size}" if size else "") for each in before + after)
        text += resource(name, body, lifecycle, name + label)
        for each in keys:
            lists = ([own + each for own in names] for names in (before, after))
            instances.append(Instance(name + each, verb == "create", *lists))
    return text, instances


class Scenario:
    def __init__(self, seed, folder):
        self.rng, self.route, self.breaks_recovery = Random(seed), ROUTES[seed % len(ROUTES)], seed % 3 == 0
        self.outcome = Outcome(story=[self.route])
        self.root, self.logs = ActionRoot(folder / "work"), 0
        text, self.instances = generate(self.rng)
        self.root.deploy(text)

    def play(self):
        root, rng = self.root, self.rng
        if rng.random() < 0.3:
            root.beside("noise").write_text(NOISE)
        self._arm([name for each in self.instances for name in self._steps(each)])
        if self.route == "tfmend apply":
            root.tfmend("apply", "-auto-approve")
        else:
            style = ["-json"] if "-json" in self.route else rng.choice([[], ["-no-color"]])
            root.release_with(*style, saved=self.route != "log only")
            if self.route == "plan only":
                (root.folder / "apply.log").unlink()
        if self.breaks_recovery and (owed := self._owed()):
            self._arm(owed)
        while self._recover():
            self.outcome.counts["failed recoveries"] += 1
            if self.outcome.counts["failed recoveries"] > 2:
                self.outcome.errors.append("the recovery keeps failing")
                break
        self._judge()
        return self.outcome

    def _steps(self, instance):
        return [*instance.before, *[f"create.{instance.name}"] * instance.is_created, *instance.after * 2]

    def _arm(self, names):
        name = self.rng.choice(names)
        fault = "error" if name.startswith("create.") else self.rng.choice(FAULTS)
        self.root.arm(name, fault)
        self.outcome.story.append(f"{fault} at {name}")

    def _effects(self, instance):
        """Since its last creation."""
        lines = [line.split() for line in self.root.ledger]
        made = [at for at, (_, name) in enumerate(lines) if name == f"create.{instance.name}"]
        return [(how, name) for how, name in lines[made[-1] if made else 0 :] if name in instance.after]

    def _owed(self):
        ran = {name for each in self.instances for _, name in self._effects(each)}
        return [name for each in self.instances for name in each.after if name not in ran]

    def _recover(self):
        """Whether it failed. The operator settles each doubt by looking for the action's effect."""
        root, report = self.root, self.root.report()
        self.outcome.counts.update(each["verdict"] for each in report["actions"])
        doubts = [each["address"] for each in report["actions"] if each["verdict"] == "unknown"]
        include = [each for each in doubts if each.split(".", 2)[2] in self._owed()]
        self.outcome.counts["unknown and owed"] += len(include)
        if self.route == "tfmend apply" and not doubts:
            result = root.tfmend("apply", "-auto-approve", "--invoke-lost")
        else:
            flags = [word for each in doubts for word in ("--include" if each in include else "--exclude", each)]
            script = root.tfmend("commands", "--apply", "--handled", "orphans", "--handled", "deposed", *flags)
            root.beside("script.sh").write_text(script.stdout or "terraform apply -auto-approve")
            self.logs += 1
            code = script.returncode or root.logged(f"retry-{self.logs}.log", "sh", "../script.sh")
            return bool(code or (script.stdout and root.logged("../again.log", "sh", "../script.sh")))
        return bool(result.returncode) or "Interrupt received" in result.stdout  # it keeps the engine's code

    def _judge(self):
        outcome = self.outcome
        outcome.counts["owed"] = sum(len(each.after) for each in self.instances)
        outcome.counts["invoked"] = sum(line.startswith("invoked") for line in self.root.ledger)
        outcome.missed = self._owed()
        for each in self.instances:
            effects = self._effects(each)
            names = [name for _, name in effects]
            outcome.needless += [name for how, name in effects if how == "invoked" and names.count(name) > 1]
            outcome.needless += [name for name in each.before if f"invoked {name}" in self.root.ledger]
            if (order := list(dict.fromkeys(names))) != sorted(order):
                outcome.errors.append(f"out of order: {order}")
        self.root.tfmend("accept")  # what the operator saw to have run stays in the note until then
        if not self.root.is_settled:
            outcome.errors.append("the final plan has changes")


def run_scenario(seed, folder):
    return Scenario(seed, folder).play()

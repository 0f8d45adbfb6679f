"""Sorting the arguments of `terraform apply` into those for plan and those for applying a saved plan."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tfmend.errors import UsageError

_PLAN_ONLY = {
    "var",
    "var-file",
    "target",
    "exclude",
    "target-file",
    "exclude-file",
    "replace",
    "destroy",
    "refresh",
    "refresh-only",
    "invoke",
}
_APPLY_ONLY = {"backup", "state-out", "json-into"}
_TAKE_A_VALUE = (_PLAN_ONLY | _APPLY_ONLY | {"state", "parallelism", "lock-timeout", "deprecation", "chdir"}) - {
    "destroy",
    "refresh",
    "refresh-only",
}
_TRUE = ("", "1", "t", "true")


@dataclass
class EngineArguments:
    plan: list[str] = field(default_factory=list)
    apply: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    saved_plan: str | None = None

    def add(self, name: str, flag: str, value: str) -> None:
        self.values[name] = value
        if name in ("auto-approve", "chdir"):
            return
        if name not in _APPLY_ONLY:
            self.plan.append(flag)
        if name not in _PLAN_ONLY:
            self.apply.append(flag)
        if name in ("var", "var-file"):
            self.variables.append(flag)

    def is_on(self, name: str) -> bool:
        return name in self.values and self.values[name].lower() in _TRUE

    @property
    def is_targeted(self) -> bool:
        return not self.values.keys().isdisjoint(("target", "exclude", "target-file", "exclude-file"))

    @property
    def can_replace(self) -> bool:
        return not (self.is_on("destroy") or self.is_on("refresh-only") or "invoke" in self.values)


def sort_arguments(words: Sequence[str]) -> EngineArguments:
    found = EngineArguments()
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("-"):
            if found.saved_plan is not None:
                raise UsageError("apply takes at most one saved plan.")
            found.saved_plan = word
            continue
        name, equals, value = word.lstrip("-").partition("=")
        if name in _TAKE_A_VALUE and not equals:
            if (following := next(remaining, None)) is None:
                raise UsageError(f"-{name} needs a value.")
            equals, value = "=", following
        found.add(name, f"-{name}{equals}{value}", value)
    if found.saved_plan and (found.is_targeted or "replace" in found.values):
        raise UsageError("With a saved plan the engine ignores -replace and -target in silence. Give them to plan.")
    return found

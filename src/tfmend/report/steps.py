"""Turns a recovery's operations into the steps that a person reads. Every format and script prints these steps."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from tfmend.failures.kinds import Leftover, LeftoverKind, Situation
from tfmend.recover.adoption.results import Import
from tfmend.recover.planning import operations as ops
from tfmend.recover.planning.choices import names_given
from tfmend.recover.planning.operations import Operation
from tfmend.recover.planning.planner import Recovery
from tfmend.recover.planning.side_effects import Effect, SideEffect
from tfmend.report.leftovers import describe
from tfmend.report.updates import BY_HAND
from tfmend.text import some_of

TOO_LONG = (
    "The -replace flags do not fit on one command line, and several plans would replace shared dependents twice. "
    "Use --strategy taint, which needs one plan."
)
_EFFECTS = {
    Effect.PULLED_IN: "A trigger would replace {} in spite of --exclude, so the plan will be refused.",
    Effect.REPEATED: "Included, though replaced already: {}.",
    Effect.TAINT_UNCHECKED: (
        "Taint skips destroy-time provisioners, and with prevent_destroy it makes every plan fail. "
        "The configuration was not there to check."
    ),
    Effect.PLAN_WILL_FAIL: "prevent_destroy is set on {}. The plan will fail: lift it first.",
    Effect.TAINT_BREAKS_PLANS: (
        "prevent_destroy is set on {}. Taint succeeds, and then every plan fails until you untaint: lift it first."
    ),
    Effect.PROVISIONERS_SKIPPED: "Taint would skip the destroy-time provisioners of {}, so -replace is used there.",
    Effect.LEFT_TAINTED: "The destroy-time provisioners of a tainted object do not run, so clean up by hand after {}.",
}
_NO_TRACE = "The state will not show that it ran. To have that recorded, use `tfmend apply` or the script."
_REWINDING = (
    "If a fresh plan lacks the update, this backs up the state and puts the old values back in it, from the saved plan "
    "or the state's history."
)
_FIXED_WORDS: dict[type[Operation], tuple[str, str]] = {
    ops.Unlock: ("Only then, release the lock", ""),
    ops.PlanByTaint: ("Recover by taint", TOO_LONG),
    ops.Verify: ("Check the plan", ""),
    ops.ApplyPlan: ("Apply it", ""),
    ops.RecordApply: (
        "Once that has succeeded, record it",
        "The state will not show the replacement of an object that keeps its id.",
    ),
}
"""The title and the detail of the operations whose words never vary."""


class Step(NamedTuple):
    """One numbered step. An operation has one step for each of its commands, or one step if it has no command."""

    operation: Operation
    title: str
    detail: str
    argv: tuple[str, ...] | None
    """The command, or None for a step that has no command."""
    stdout_to: str | None
    """The file to which the command's output is redirected."""

    @property
    def needs_judgement(self) -> bool:
        """Whether a person must decide on this step. tfmend shows such a step, and never runs it."""
        return isinstance(self.operation, ops.ByHand | ops.PlanByTaint | ops.ApplyRemotely)

    @property
    def snippet(self) -> str | None:
        """For an import, the `import` block that does the same as the command."""
        if not isinstance(self.operation, ops.Import):
            return None
        leftover = self.operation.leftover
        return str(Import(leftover.address, leftover.handle)) if leftover.address and leftover.handle else None


def steps_of(recovery: Recovery, operations: Iterable[Operation] | None = None, in_script: bool = False) -> list[Step]:
    """The steps for these operations, or for all of the recovery's. `in_script` words them for a script's comments."""
    return [
        Step(operation, *words, *(command or (None, None)))
        for operation in (recovery.operations if operations is None else operations)
        for words, command in zip_longest(_words(operation, recovery, in_script), operation.commands(recovery.place))
    ]


def too_many(recovery: Recovery) -> tuple[str, str, str]:
    """The arguments of the error for a recovery whose -replace flags do not fit on one command line."""
    return "the recovery", f"it has {len(recovery.replace):,} replacements, too many for one plan command", TOO_LONG


def warnings(effects: Iterable[SideEffect]) -> list[str]:
    """A sentence for each side effect of the recovery."""
    return [_EFFECTS[side_effect.effect].format(some_of(side_effect.addresses)) for side_effect in effects]


def _words(operation: Operation, recovery: Recovery, in_script: bool) -> list[tuple[str, str]]:
    """A title and a detail for each of the operation's steps."""
    match operation:
        case _ if type(operation) in _FIXED_WORDS:
            return [_FIXED_WORDS[type(operation)]]
        case ops.ByHand(leftover):
            return [_by_hand(leftover)]
        case ops.PushState(leftover):
            return [
                ("Back up the backend's state", describe(leftover)),
                ("Push the unsaved state, before any plan", ""),
            ]
        case ops.Rewind(addresses):
            return [(f"Rewind the failed update of {some_of(addresses)}", _REWINDING)]
        case ops.Taint(addresses):
            return [(f"Taint {address}", "") for address in addresses]
        case ops.Invoke(action_call, _, unknown):
            first = f"{unknown} was to run first, and may not have. " if unknown else ""
            return [(f"Invoke {action_call}", first + ("" if in_script else _NO_TRACE))]
        case ops.MakePlan():
            title = "Plan the rest of the destroy" if "-destroy" in operation.arguments else "Plan the recovery"
            return [(title, " ".join(_on_planning(operation, recovery, in_script)))]
        case ops.ApplyRemotely(plan):
            return [("Start a run, and read its plan before you confirm it", " ".join(_on_a_remote_run(plan)))]
        case ops.PlanAsUsual(has_unknowns, needs_fix, cause_is_unknown, was_a_destroy):
            first = "First check what is unknown above, since a plain plan brings back nothing that was lost."
            title = "Deal with the cause, then plan and apply" if needs_fix else "Plan and apply as usual"
            title = "Find out what the error means before you plan again" if cause_is_unknown else title
            how = "It was a destroy: plan with -destroy, since a plain plan creates it all again."
            return [(title, first if has_unknowns else how if was_a_destroy else "It needs no -replace.")]
    raise NotImplementedError(operation.name)


def _by_hand(leftover: Leftover) -> tuple[str, str]:
    """The title and the detail of the step in which a person deals with a leftover."""
    address, detail = leftover.address, describe(leftover)
    match leftover.kind:
        case LeftoverKind.LOCK if leftover.situation is Situation.LOCK_MAY_BE_HELD:
            return "Release the lock, if the killed run still holds it", detail
        case LeftoverKind.LOCK:
            return "Check that the lock's holder is dead", f"{detail} If it is alive, wait."
        case LeftoverKind.UNSAVED_STATE:
            how = "Compare lineage and serial with `state pull`, keep that copy, then `state push errored.tfstate`."
            return "Save the state, before any plan", f"{detail} {how}"
        case LeftoverKind.ORPHAN if leftover.handle:
            return f"Import {address}, if the object exists and is yours", detail
        case LeftoverKind.ORPHAN:
            how = "" if leftover.address_is_taken else " `tfmend resume` looks for it. By hand, import it or delete it."
            return f"Look for an object of {address} outside the state", detail + how
        case LeftoverKind.TAINTED:
            return f"Optional: keep {address}, if it is healthy", detail
        case LeftoverKind.DEPOSED:
            how = "To keep it, `state rm` the instance and import it again; that leaves its deposed object out."
            return f"Check the deposed object of {address}", f"{detail} {how}"
        case _:  # SAVED_UPDATE. The other kinds get no step, so a new kind that does needs its own case above.
            return f"Compare {address} with the real object", f"{detail} {BY_HAND}"


def _on_a_remote_run(plan: ops.MakePlan) -> Iterator[str]:
    if plan.serially:
        yield "This engine can drop triggers in a parallel plan, so first set TFE_PARALLELISM=1 in the workspace."
    entered = f', and enter {some_of(plan.replace, 20)} under "Replace resources"' if plan.replace else ""
    yield f"A workspace that is tied to VCS refuses this command: start the run in its web page{entered}."
    yield "If the workspace executes locally, set TF_FORCE_LOCAL_BACKEND=1 and ask tfmend again, for checked steps."


def _on_planning(plan: ops.MakePlan, recovery: Recovery, in_script: bool) -> Iterator[str]:
    if plan.serially:
        yield "This engine can drop triggers when it plans -replace in parallel, so keep -parallelism=1."
    if plan.is_targeted:
        yield "The failed plan was targeted, so this one is too."
    if names := dict.fromkeys((*recovery.place.unprinted, *names_given(plan.arguments))):
        yield f"No value is printed, so first set {some_of([f'TF_VAR_{name}' for name in names], 20)}."
    if recovery.variables is None:
        yield "Only a saved plan shows variables. Pass the same -var and -var-file as the last apply had."
    elif recovery.variables and in_script:
        yield (f"Where nothing sets {some_of(recovery.variables, 20)} today, the failed plan's values fill in.")
    elif recovery.variables:
        yield (
            f"The failed plan had values for {some_of(recovery.variables, 20)}. Pass the same, unless an apply has "
            "come since. `tfmend commands` does that for you."
        )

"""From findings and choices to the ordered recovery that the report, the script and the wizard all show."""

import sys
from collections.abc import Iterator, Sequence

from tfmend.address import Address
from tfmend.errors import TfmendError
from tfmend.evidence.bundle import Evidence
from tfmend.evidence.formats import RECOVERY_PLAN
from tfmend.evidence.identity import looks_made_up
from tfmend.recovery.choices import Choices, Shell, Strategy
from tfmend.recovery.leftovers import leftover_steps
from tfmend.recovery.model import Place, Recovery, Role, Step
from tfmend.text import some_of
from tfmend.verdicts.findings import Findings, Verdict

# Half of what Linux and macOS allow, which leaves room for the environment; and nearly all that Windows does.
MAX_COMMAND_BYTES = {Shell.SH: 1_000_000 if sys.platform == "linux" else 500_000, Shell.POWERSHELL: 30_000}
TOO_LONG = (
    "The -replace flags do not fit on one command line, and several plans would replace shared dependents twice. "
    "Use --strategy taint, which needs one plan."
)
_NARROWING = ("target", "exclude", "target-file", "exclude-file", "destroy", "refresh-only", "out")


def recover(findings: Findings, evidence: Evidence, place: Place, choices: Choices) -> Recovery:
    _check(choices, findings, evidence)
    chosen = dict.fromkeys((*findings.to_replace, *choices.include))
    for address in choices.exclude:
        chosen.pop(address, None)
    replace = tuple(chosen)
    failed = evidence.last_plan
    variables = tuple(sorted(failed.variables or ())) if failed else ()
    steps = list(leftover_steps(findings.leftovers, place, choices.handled))
    flags = replace_flags(replace) if choices.strategy is Strategy.REPLACE else ()
    overflows = not fit_one_command(flags, choices.shell)
    if overflows:
        steps.append(Step(Role.PLAN, "Recover by taint", detail=TOO_LONG, needs_judgement=True))
    elif replace:
        steps += _replacement_steps(replace, flags, variables, evidence, place, choices)
    elif findings.having(Verdict.PENDING) or any(not each.superseded for each in findings.failures):
        doubt = findings.unchecked or findings.having(Verdict.UNKNOWN)
        detail = (
            "First settle the doubt above: a plain plan restores no lost replacement."
            if doubt
            else "It needs no -replace."
        )
        steps.append(Step(Role.PLAN, "Plan and apply as usual", detail=detail))
    warnings = tuple(_warnings(replace, findings, evidence, choices))
    return Recovery(place, replace, tuple(steps), warnings, variables, choices.apply, overflows)


def replace_flags(addresses: Sequence[Address]) -> tuple[str, ...]:
    return tuple(f"-replace={address}" for address in addresses)


def fit_one_command(flags: Sequence[str], shell: Shell) -> bool:
    overhead = 9  # a terminator and a pointer, or quotes and their escapes
    return sum(len(flag.encode(errors="replace")) + overhead for flag in flags) <= MAX_COMMAND_BYTES[shell]


def _check(choices: Choices, findings: Findings, evidence: Evidence) -> None:
    """The engine ignores a wrong address in silence, so tfmend must not."""
    owed = {each.address for each in findings.replacements}
    existing = evidence.state.objects if evidence.state else {}
    step = "Copy the address from `tfmend analyze`, and quote it so that the shell keeps its quotes."
    for address in choices.include:
        if address not in owed and address not in existing:
            raise TfmendError(str(address), "--include names an instance that is not in the state", step)
    for address in choices.exclude:
        if address not in owed:
            raise TfmendError(str(address), "--exclude names an instance that is not owed a replacement", step)
    for argument in choices.plan_arguments:
        if argument.startswith("-") and (name := argument.lstrip("-").partition("=")[0]) in _NARROWING:
            problem = "a recovery must be one whole plan in recovery.tfplan, or it can lose triggers again"
            raise TfmendError(f"-{name}", problem, "Leave that argument out.")


def _replacement_steps(
    replace: Sequence[Address],
    flags: Sequence[str],
    variables: Sequence[str],
    evidence: Evidence,
    place: Place,
    choices: Choices,
) -> Iterator[Step]:
    if choices.strategy is Strategy.TAINT:
        yield from (Step(Role.TAINT, f"Taint {address}", place.engine("taint", str(address))) for address in replace)
    saved, notes = place.file(RECOVERY_PLAN), []
    serial = ("-parallelism=1",) if flags and evidence.engine.has_replace_race else ()
    if serial:
        notes.append("This engine can drop triggers when it plans -replace in parallel, so keep -parallelism=1.")
    if variables:
        notes.append(f"The failed plan had values for {some_of(variables, 20)}; pass the same -var and -var-file.")
    elif evidence.last_plan is None:
        notes.append("A log does not show variables. Pass the same -var and -var-file as the failed run had.")
    argv = place.engine("plan", *flags, *choices.plan_arguments, *serial, f"-out={saved}")
    yield Step(Role.PLAN, "Plan the recovery", argv, " ".join(notes))
    decided = (("--include", choices.include), ("--exclude", choices.exclude), ("--allow", choices.allow))
    options = (word for flag, addresses in decided for address in addresses for word in (flag, str(address)))
    yield Step(Role.VERIFY, "Check the plan", (*place.tfmend, "verify", RECOVERY_PLAN, *place.evidence_flags, *options))
    needs_variables = evidence.engine.checks_variables_at_apply or (
        evidence.last_plan and evidence.last_plan.has_ephemeral_variables
    )
    again = variable_arguments(choices.plan_arguments) if needs_variables else ()
    yield Step(Role.APPLY, "Apply it", place.engine("apply", *again, saved))
    objects = evidence.state.objects if evidence.state else {}
    if any(address in objects and not looks_made_up(objects[address].id) for address in replace):
        detail = "State will not show the replacement of an object that keeps its id."
        yield Step(
            Role.RECORD,
            "Once that has succeeded, record it",
            (*place.tfmend, "applied", RECOVERY_PLAN, "--engine", place.program),
            detail,
        )


def variable_arguments(arguments: Sequence[str]) -> list[str]:
    """Those that some engines need again when they apply a saved plan."""
    return [
        argument
        for previous, argument in zip(("", *arguments), arguments, strict=False)
        if previous in ("-var", "-var-file") or argument.partition("=")[0] in ("-var", "-var-file")
    ]


def _warnings(replace: Sequence[Address], findings: Findings, evidence: Evidence, choices: Choices) -> Iterator[str]:
    config, tainting = evidence.config, choices.strategy is Strategy.TAINT
    pulled_in = findings.cascade(replace, None)
    if unavoidable := sorted(set(pulled_in) & set(choices.exclude), key=Address.sort_key):
        yield f"Left out, but replaced all the same because a trigger is: {some_of(unavoidable)}."
    if done := [each.address for each in findings.having(Verdict.DONE) if each.address in choices.include]:
        yield f"Included, though replaced already: {some_of(done)}."
    if config is None:
        if tainting and replace:
            yield (
                "Taint skips destroy-time provisioners, and with prevent_destroy it makes every plan fail. "
                "The configuration was not there to check."
            )
        return
    blocks = {address: block for address in (*replace, *pulled_in) if (block := config.block(address))}
    if protected := [address for address, block in blocks.items() if block.prevent_destroy]:
        result = "Taint succeeds, and then every plan fails until you untaint" if tainting else "The plan will fail"
        yield f"prevent_destroy is set on {some_of(protected)}. {result}: lift it first."
    if tainting and (skipped := [each for each in replace if each in blocks and blocks[each].has_destroy_provisioner]):
        yield f"Taint skips the destroy-time provisioners of {some_of(skipped)}. A destroy-first -replace runs them."

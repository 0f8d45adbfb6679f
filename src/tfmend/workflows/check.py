"""Finding triggers that cannot fire or can be lost, before any apply."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from tfmend.checks.model import Severity
from tfmend.checks.run import CheckResult, check_configuration, check_plan
from tfmend.checks.subject import Subject
from tfmend.checks.wires import OLDEST_ENGINE
from tfmend.engine.commands import Engine
from tfmend.errors import MUST_ACT, TfmendError
from tfmend.evidence.config.modules import Config
from tfmend.evidence.engines import TERRAFORM, TERRAGRUNT, TOFU, EngineVersion
from tfmend.evidence.plan.model import Coverage, Plan
from tfmend.report.check.github import check_annotations
from tfmend.report.check.markdown import markdown_check
from tfmend.report.check.model import CheckReport
from tfmend.report.formats import FailOn
from tfmend.report.github import within_the_limit
from tfmend.sources.config import folder_config, has_config
from tfmend.sources.folder import Folder
from tfmend.sources.roots import RootKind, find_roots, module_folders
from tfmend.sources.runner import append_to, is_on_github
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.selection import Selection
from tfmend.sources.versions import declared_engine
from tfmend.workflows.check_tally import Tally
from tfmend.workflows.place import named_program, opener
from tfmend.workflows.wiring import Tripwires

_FAILING = {FailOn.ERROR: (Severity.ERROR,), FailOn.WARNING: tuple(Severity), FailOn.NEVER: ()}


class Checked(NamedTuple):
    report: CheckReport
    tripwires: Tripwires


def check_root(folder: Path, plan_file: str | None, program: str | None) -> Checked:
    tally = Tally(folder)
    plan = saved_plan(plan_file, opener(Selection(folder, engine=program))).plan if plan_file else None
    named = _named_engine(program)
    subject = _subject(folder, plan.engine.filled_from(named) if plan else named, plan.config if plan else None)
    tally.add(".", subject, check_configuration(subject))
    if plan:
        tally.add(".", subject, _gate(plan, subject, tally))
    return _with_tripwires(tally, Tripwires(folder, {".": subject}))


def check_below(top: Path, program: str | None) -> Checked:
    """One report on every module: the roots, then alone what none of them calls, such as a unit's source."""
    tally, named, roots = Tally(top, is_recursive=True), _named_engine(program), find_roots(top)
    for root in roots:
        if root.kind is RootKind.UNREADABLE:
            tally.fail(TfmendError(str(root.path), "it could not be listed", "Check its permissions."))
    folders, starts, reached = module_folders(top), {each.path for each in roots}, set[Path]()
    subjects: dict[str, Subject] = {}
    if not folders:
        raise TfmendError(str(top), "no folder in it has .tf files", "Name the folder above the modules.")
    for folder in sorted(folders, key=lambda each: (each not in starts, each)):
        if folder not in starts and folder.resolve() in reached:
            continue
        try:
            subject = _subject(folder, named)
        except TfmendError as error:
            tally.fail(error)
        except OSError as error:
            tally.fail(TfmendError(str(error.filename or folder), "it could not be read", "Check its permissions."))
        else:
            reached |= {(folder / each.folder).resolve() for each in set(subject.config.modules.values())}
            subjects[name := folder.relative_to(top).as_posix()] = subject
            tally.add(name, subject, check_configuration(subject))
    return _with_tripwires(tally, Tripwires(top, subjects))


def _with_tripwires(tally: Tally, tripwires: Tripwires) -> Checked:
    for root, finding in tripwires.findings():
        tally.add_finding(root, finding)
    return Checked(tally.report(), tripwires)


def tell_github(report: CheckReport) -> list[str]:
    """On GitHub Actions, adds to the step summary and returns the annotations."""
    if os.environ.get("GITHUB_STEP_SUMMARY"):
        append_to("GITHUB_STEP_SUMMARY", "\n" + markdown_check(report))
    return within_the_limit(check_annotations(report)) if is_on_github() else []


def exit_code(report: CheckReport, fail_on: FailOn) -> int:
    return MUST_ACT if any(report.counts[each] for each in _FAILING[fail_on]) else int(bool(report.unchecked))


def _named_engine(program: str | None) -> EngineVersion:
    """The engine that a program names. Terraform need not be installed."""
    stem = Path(program or "").stem
    if not program or stem == TERRAGRUNT:
        return EngineVersion()
    if stem == TERRAFORM and not shutil.which(program):
        return EngineVersion(TERRAFORM)
    said = Engine(named_program(program), Path()).version()
    if not said.name and stem not in (TERRAFORM, TOFU):
        raise TfmendError(program, "it did not say which engine it is", "Pass terraform, tofu or the path of one.")
    return EngineVersion(stem if stem == TERRAFORM else said.name or stem, said.version)


def _subject(folder: Path, known: EngineVersion, saved: Config | None = None) -> Subject:
    """What to check. A saved plan's own copy of the configuration is what will be applied."""
    declared = declared_engine(folder, known.name)
    engine = known.filled_from(declared)
    if () < declared.numbers < OLDEST_ENGINE:  # whoever goes by that file cannot read a tripwire
        engine = declared
    if saved:
        return Subject(saved, engine)
    if not has_config(folder):
        raise TfmendError(str(folder), "it is not a folder with .tf files", "Name a module, or add --recursive.")
    return Subject(folder_config(folder, engine.name), engine, Folder(folder).uses_terragrunt)


def _gate(plan: Plan, subject: Subject, tally: Tally) -> CheckResult:
    if plan.coverage is Coverage.TARGETED and subject.config.missing_modules:
        problem = "it may strand a dependent in a module that is not installed"
        tally.fail(TfmendError(plan.source, problem, "Pass the binary plan, or run init."))
    return check_plan(plan, subject.config, subject.engine)

"""Finding triggers that cannot fire or can be lost, before any apply."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tfmend.check.finding import Finding, Severity
from tfmend.check.fix import Tripwires
from tfmend.check.report import CheckReport, Entry, below, check_annotations, markdown_check
from tfmend.check.run import CheckResult, check_configuration, check_plan
from tfmend.check.subject import Subject
from tfmend.check.tripwires import OLDEST_ENGINE
from tfmend.errors import MUST_ACT, TfmendError
from tfmend.incident.command_line import named_program, opener
from tfmend.read.config.modules import Config, Labels
from tfmend.read.config.resource_block import Location
from tfmend.read.engines import TERRAFORM, TERRAGRUNT, TOFU, EngineVersion
from tfmend.read.plan.plan import Coverage, Plan
from tfmend.report.formats import FailOn
from tfmend.report.github import within_the_limit
from tfmend.system.engine import Engine
from tfmend.system.files import append_to, is_on_github, path_in_repository
from tfmend.system.root.config import data_folder, folder_config, has_config
from tfmend.system.root.find_roots import RootKind, find_roots, module_folders
from tfmend.system.root.folder import Folder, declared_engine
from tfmend.system.root.saved_plan import saved_plan
from tfmend.system.root.selection import Selection

# MERGED: Gathering the findings of one root or many into one report.

Found = tuple[str, Finding]  # with its root


class Tally:
    def __init__(self, folder: Path, is_recursive: bool = False) -> None:
        self._folder, self._is_recursive = folder, is_recursive
        self._found: list[Found] = []
        self._silenced: list[Found] = []
        self._blocks: set[tuple[Location, Labels]] = set()
        self._unparsed: dict[Location, Location] = {}
        self._failures: list[str] = []
        self._not_installed: set[str] = set()

    def add(self, root: str, subject: Subject, outcome: CheckResult) -> None:
        self._found += [(root, _from_top(root, each)) for each in outcome.findings]
        self._silenced += [(root, _from_top(root, each)) for each in outcome.silenced]
        blocks = {(each.module.location(each.labels), each.labels) for each in subject.dependents}
        self._blocks |= {(self._identity(root, below(root, place)), labels) for place, labels in blocks}
        for place in outcome.unparsed:
            self._unparsed.setdefault(self._identity(root, below(root, place)), below(root, place))
        where = "" if root == "." else f" in {root}"
        self._not_installed |= {".".join(calls) + where for calls in subject.config.missing_modules}

    def add_finding(self, root: str, finding: Finding) -> None:
        self._found.append((root, _from_top(root, finding)))

    def fail(self, error: TfmendError) -> None:
        self._failures.append(error.in_full)

    def report(self) -> CheckReport:
        return CheckReport(
            folder=self._folder.as_posix(),
            in_repository=path_in_repository(self._folder),
            entries=sorted(self._entries(self._found), key=lambda each: _rank(each.finding)),
            blocks=len(self._blocks),
            silenced=len(list(self._entries(self._silenced))),
            unparsed=sorted(self._unparsed.values()),
            failures=self._failures,
            not_installed=sorted(self._not_installed),
        )

    def _entries(self, found: Iterable[Found]) -> Iterator[Entry]:
        """The report's entries. Among many roots, a shared line is reported as the call that fares worst has it."""
        if not self._is_recursive:
            yield from (Entry(finding) for _, finding in found)
            return
        shared: dict[object, list[Found]] = {}
        for root, each in found:
            key = each.rule, self._identity(root, each.location), each.block.type, each.block.name
            shared.setdefault(key, []).append((root, each))
        for group in shared.values():
            first, worst = min(group, key=lambda each: each[1].severity is not Severity.ERROR)
            roots = tuple(dict.fromkeys((first, *(root for root, _ in group))))
            yield from (Entry(each, roots) for root, each in group if (root, each.block) == (first, worst.block))

    def _identity(self, root: str, place: Location) -> Location:
        """A place as all roots know it. They often share a file through links, and init copies a module for each."""
        file = Path(os.path.realpath(self._folder / place.file))
        if self._is_recursive and file.is_relative_to(os.path.realpath(data_folder(self._folder / root))):
            return place._replace(file=hashlib.sha256(file.read_bytes()).hexdigest())
        return place._replace(file=str(file))


def _from_top(root: str, finding: Finding) -> Finding:
    return finding._replace(
        location=below(root, finding.location), origin=finding.origin and below(root, finding.origin)
    )


def _rank(finding: Finding) -> tuple[bool, Location, str]:
    return finding.severity is not Severity.ERROR, finding.location, finding.block.module


# MERGED: Finding triggers that cannot fire or can be lost, before any apply.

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

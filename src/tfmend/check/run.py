"""Applying every rule to a configuration or to a plan, and setting aside the findings that a comment silences."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tfmend.check.finding import Finding, Rule, is_silenced
from tfmend.check.in_a_plan import missing_replacements
from tfmend.check.rules import (
    dropped,
    exposed,
    fans_out,
    invalid_reference,
    never_fires,
    no_instance,
    outdated_tripwires,
    stranded,
)
from tfmend.check.subject import Subject
from tfmend.read.config.modules import Config
from tfmend.read.config.resource_block import KEYWORD, Location
from tfmend.read.engines import EngineVersion
from tfmend.read.plan.plan import Coverage, Plan
from tfmend.text import decode

SUMMARIES = {
    Rule.NEVER_FIRES: never_fires.SUMMARY,
    Rule.INVALID_REFERENCE: invalid_reference.SUMMARY,
    Rule.STRANDED: stranded.SUMMARY,
    Rule.DROPPED: dropped.SUMMARY,
    Rule.EXPOSED: exposed.SUMMARY,
    Rule.NO_INSTANCE: no_instance.SUMMARY,
    Rule.FANS_OUT: fans_out.SUMMARY,
    Rule.OUTDATED_TRIPWIRES: outdated_tripwires.SUMMARY,
}
_ON_A_CONFIGURATION = (never_fires.find, invalid_reference.find, exposed.find, no_instance.find, fans_out.find)
_ON_A_PLAN = (stranded.find, dropped.find)
_MAY_HIDE_A_DEPENDENT = re.compile(rf'{KEYWORD}|^[ \t]*(?:module\s+"|"module"\s*:)', re.MULTILINE)
"""Matches a file that mentions replace_triggered_by or calls a module."""


class CheckResult(NamedTuple):
    findings: list[Finding]
    silenced: list[Finding]
    unparsed: frozenset[Location] = frozenset()
    """The files and blocks that could not be parsed, and that matter to some rule."""


def check_configuration(subject: Subject) -> CheckResult:
    result = _split_off_silenced((finding for find in _ON_A_CONFIGURATION for finding in find(subject)), subject.config)
    return result._replace(unparsed=_unparsed(subject))


def check_plan(plan: Plan, config: Config, engine: EngineVersion) -> CheckResult:
    """Apply the rules that look for replacements which the plan should hold, and does not."""
    missing = list(missing_replacements(plan, config, engine))
    result = _split_off_silenced((finding for find in _ON_A_PLAN for finding in find(missing)), config)
    is_targeted = plan.coverage is Coverage.TARGETED
    return result._replace(unparsed=frozenset(config.unreadable.values() if is_targeted else ()))


def _split_off_silenced(findings: Iterable[Finding], config: Config) -> CheckResult:
    result = CheckResult([], [])
    for finding in findings:
        (result.silenced if is_silenced(finding.rule, finding.block, config) else result.findings).append(finding)
    return result


def _unparsed(subject: Subject) -> frozenset[Location]:
    """The files and blocks that could not be parsed, without the files that cannot matter.

    If there is any dependent, every file matters, since a dependent can inherit create_before_destroy from anywhere.
    """
    modules = set(subject.modules.values())
    files = (file for module in modules for file in module.unparsed.items())
    mattering = {place for place, data in files if subject.dependents or _MAY_HIDE_A_DEPENDENT.search(decode(data))}
    return frozenset(mattering.union(*(module.unparsed_blocks for module in modules)))

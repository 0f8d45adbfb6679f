"""What tfmend said when someone last reviewed it. `pytest --update-golden` writes tests/golden/ anew.

reports/ has a file for each recorded incident, with every word of its reports. verdicts/ has a file for each test
module, with a line for each verdict and none of tfmend's sentences, so a change of wording leaves those files alone.
"""

import difflib
import hashlib
import json
import os
import re
import shlex
from collections import Counter, defaultdict
from unittest.mock import patch

import jsonschema
import yaml
from filelock import FileLock

from tests.support import ROOT, SCRIPTS, report
from tfmend.errors import TfmendError

GOLDEN = ROOT / "tests" / "golden"
# These are the made-up secrets in the fixtures, and in the stories' errors and configurations. The one with the suffix
# is a variable's value, which tfmend can know only when a flag gives it.
SECRET = re.compile(r"fixture-secret|open.{1,4}ses|hunter2(?!-xyzzy)")
MAX_INSTANCES = 10


def closed(schema):
    """The published schema lets later releases add keys. This release must not have any that it lacks."""
    if isinstance(schema, dict):
        return {key: closed(value) for key, value in schema.items()} | (
            {"additionalProperties": False} if "required" in schema else {}
        )
    return schema


SCHEMA = jsonschema.Draft202012Validator(closed(json.loads((ROOT / "docs" / "report.schema.json").read_text())))


def with_no_engine():
    """tfmend falls back on whichever engine is installed, and that must not show in a frozen file."""
    return patch.dict(os.environ, PATH=SCRIPTS)


class Golden:
    """Collects what one test freezes. Outputs that are the same share one entry, under all of their titles."""

    def __init__(self, request, folder):
        self._test, self._module, self._folder = request.node.name, request.module, str(folder)
        module = f"{request.path.parent.name}-{request.path.stem.removeprefix('test_')}"
        self._verdicts_file = GOLDEN / "verdicts" / f"{module}.txt"
        self._updates = request.config.getoption("--update-golden")
        self._reports, self._verdicts = defaultdict(lambda: defaultdict(list)), defaultdict(list)

    def add_text(self, name, title, text):
        """Freezes every word of an output, in reports/NAME.txt."""
        assert not SECRET.search(text), f"{title} shows a secret"
        self._reports[name]["\n".join(map(str.rstrip, text.replace(self._folder, "DIR").splitlines()))].append(title)

    def add_report(self, name, folder, **evidence):
        """Freezes the whole JSON report, as YAML because that is shorter."""
        found = _without_blanks(_checked_report(folder, evidence))
        self.add_text(name, "json", yaml.safe_dump(found, sort_keys=False, width=1000, default_flow_style=None))

    def add_verdicts(self, title, folder, secrets=(), with_commands=False, **evidence):
        """Freezes what a report decides, without its words."""
        found = _checked_report(folder, evidence, secrets)
        lines = ["refused"] if "refused" in found else [_outline(found), *_verdict_lines(found)]
        if with_commands and (commands := _commands(found)):
            lines.append(f"commands: {commands}")
        self._verdicts["\n    ".join(lines).replace(self._folder, "DIR")].append(title)

    def check(self, lock):
        """Compares with the frozen files, or writes them. The lock is for a file that parallel tests share."""
        for name, parts in self._reports.items():
            path = GOLDEN / "reports" / f"{name}.txt"
            text = "".join(f"=== {', '.join(titles)}\n{body}\n" for body, titles in parts.items())
            if self._updates:
                _write(path, text)
            _assert_same(text, _read(path), path)
        if self._verdicts:
            text = "".join(f"  {', '.join(titles)}: {body}\n" for body, titles in self._verdicts.items())
            with FileLock(lock):
                if self._updates:
                    self._write_verdicts(text)
                _assert_same(text, self._frozen_verdicts().get(self._test, ""), self._verdicts_file)

    def _frozen_verdicts(self):
        """A test's name starts a line, and what it froze is indented below that."""
        return dict(re.findall(r"^(\S.*)\n((?: .*\n)*)", _read(self._verdicts_file), re.MULTILINE))

    def _write_verdicts(self, text):
        tests = self._frozen_verdicts() | {self._test: text}
        existing = (name for name in sorted(tests) if hasattr(self._module, name.partition("[")[0]))
        _write(self._verdicts_file, "".join(f"{name}\n{tests[name]}" for name in existing))


def _checked_report(folder, evidence, secrets=()):
    """However little of a report is frozen, all of it must fit the schema and show no secret."""
    try:
        with with_no_engine():
            found = report(folder, **evidence)
    except TfmendError as error:
        found = {"refused": f"{error}. {error.next_step}"}
    else:
        SCHEMA.validate(found)
    # The folder is named after the test, and that name can hold the secret that the test is about.
    text = json.dumps(found).replace(str(folder), "DIR")
    shown = SECRET.findall(text) + [each for each in secrets if json.dumps(each)[1:-1] in text]
    assert not shown, f"The report shows the secrets {shown}."
    return found


def _outline(found):
    """One line that says whether a retry is safe, what the report found, and how many remarks of each kind it has."""
    changes = found["progress"]["changes"] if found["progress"] else []
    facts = {
        "hazards": found["hazards"],
        "changes": _counted(sorted(each["status"] for each in changes)),
        "causes": _counted(each["cause"] for each in found["failures"]),
        "leftovers": _counted(each["kind"] for each in found["leftovers"]),
        "steps": _counted(each["operation"] for each in found["steps"]),
    }
    remarks = {name: found[name] for name in ("unchecked", "unverifiable", "pulled_in", "warnings", "notes")}
    return "; ".join(
        (
            "safe" if found["retry_is_safe"] else "not safe",
            *(f"{name} {' '.join(words)}" for name, words in facts.items() if words),
            *(f"{name} {len(each)}" for name, each in remarks.items() if each),
        )
    )


def _verdict_lines(found):
    """Many instances with the same verdict share a line, whose digest tells which they are."""
    alike = defaultdict(list)
    for each in found["replacements"]:
        verdict = each["verdict"] + " (inferred)" * (each["basis"] == "inferred")
        alike[verdict].append(each["address"])
    for verdict, addresses in alike.items():
        if len(addresses) > MAX_INSTANCES:
            digest = hashlib.sha256(ascii(addresses).encode()).hexdigest()[:8]
            yield f"{verdict} {len(addresses)} instances, with the digest {digest}"
        else:
            yield from (f"{verdict} {address}" for address in addresses)
    for each in found["updates"]:
        yield " ".join((each["verdict"], "update of", each["address"], *each["attributes"]))
    for each in found["actions"]:
        yield f"{each['verdict']} {each['address']} for {each['trigger']}"


def _commands(found):
    listed = (found.get("resume"), *(each["argv"] for each in found.get("steps", ())), found.get("if_owed"))
    return "; ".join(shlex.join(argv) for argv in listed if argv)


def _counted(words):
    return [word if count == 1 else f"{word}*{count}" for word, count in Counter(words).items()]


def _without_blanks(value):
    if isinstance(value, dict):
        return {key: _without_blanks(each) for key, each in value.items() if each not in (None, "", [], {})}
    return list(map(_without_blanks, value)) if isinstance(value, list) else value


def _assert_same(text, frozen, path):
    advice = f"{path.relative_to(ROOT)} differs. If that is meant, run pytest --update-golden.\n"
    diff = difflib.unified_diff(frozen.splitlines(keepends=True), text.splitlines(keepends=True), "frozen", "now")
    assert text == frozen, advice + "".join(diff)


def _read(path):
    return path.read_text(encoding="utf-8") if path.exists() else ""


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="\n")

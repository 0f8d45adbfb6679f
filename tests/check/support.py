"""Writing a configuration, and checking it in this process."""

import json

from tfmend.check.command import check_root
from tfmend.check.report import json_check

FIRST = "create_before_destroy = true"


def block(name, *lines, watches="", lifecycle=""):
    """`name` is a terraform_data's, or TYPE.NAME."""
    type_, _, name = name.rpartition(".")
    rules = [each for each in (lifecycle, watches and f"replace_triggered_by = [{watches}]") if each]
    body = [*lines, *(["lifecycle {", *rules, "}"] if rules else [])]
    return "\n".join((f'resource "{type_ or "terraform_data"}" "{name}" {{', *body, "}\n"))


def call(name, *lines, source=None):
    return "\n".join((f'module "{name}" {{', f'source = "{source or "./" + name}"', *lines, "}\n"))


def write(folder, files):
    for name, text in ({"main.tf": files} if isinstance(files, str) else files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text if isinstance(text, str) else json.dumps(text, indent=1), encoding="utf-8")
    return folder


def findings(folder, files=(), plan=None, engine=None):
    report = check_root(write(folder, files or {}), plan and str(folder / plan), engine).report
    return json.loads(json_check(report))["findings"]


def brief(found):
    return [f"{each['severity']} {each['rule']}" for each in found]

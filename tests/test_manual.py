"""Keeps the README and every page under docs/ true.

In a `console` block, each line after `$ ` is run. A page is one bash session, which starts in a folder with copies of
examples/ and fixtures/. The lines below a command are its stdout and stderr: `...` stands for any text, and spacing is
free. A command with no lines below it must succeed. `$ cat FILE` first makes that file from the lines below it, if it
is not there.

Commands in `sh` blocks and in running text are not run, but their tfmend flags must exist.
"""

import doctest
import re
import shlex
import shutil
import tomllib

import pytest
import typer
import yaml
from typer.testing import CliRunner

from tests.support import ROOT, environment, require, run
from tfmend.cli.main import app

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
COMMANDS = typer.main.get_command(app).commands
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def session(page):
    """Each command, and what the page shows below it."""
    for language, body in BLOCK.findall(page):
        if language == "console":
            for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", body, re.MULTILINE):
                if named := re.fullmatch(r"cat ([\w./-]+)", command):
                    yield f"test -e {named[1]} || printf %s {shlex.quote(shown)} > {named[1]}", ""
                yield command, shown


def mismatches(steps, folder):
    # After each command: its exit code between two NULs, and then that code again for an `echo $?`.
    script = "".join(f"{command}\ncode=$?; printf '\\0%s\\0' $code; (exit $code)\n" for command, _ in steps)
    printed = run("bash", "-c", f"exec 2>&1\n{script}", cwd=folder, env=environment(COLUMNS="100")).stdout
    results = re.findall(r"([^\0]*)\0(\d+)\0", COLOUR.sub("", printed))
    matches, loosely = doctest.OutputChecker().check_output, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return [
        f"$ {command}\n{output}(exit code {code})"
        for (command, shown), (output, code) in zip(steps, results, strict=True)
        if not (matches(shown, output, loosely) if shown else code == "0")
    ]


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if "```console" in page])
def test_a_pages_commands_print_what_it_shows(name, tmp_path):
    steps = list(session(PAGES[name]))
    for command, _ in steps:
        for program in re.findall(r"(?<![\w./])(terraform|tofu|terragrunt|jq)(?![\w./])", command):
            require(program)
    left_by_a_reader = shutil.ignore_patterns(
        "terraform.tfstate*", "*tfplan", "*.log", "outage", "tfmend-report", ".t*"
    )
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=left_by_a_reader)
    shutil.copytree(ROOT / "fixtures", tmp_path / "fixtures")

    wrong = mismatches(steps, tmp_path)

    assert not wrong, "\n\n".join(wrong)


def test_wrong_output_and_a_silent_failure_are_caught(tmp_path):
    page = "```console\n$ cat a.txt\none two\n$ head a.txt\n... two\n$ false\n$ echo $?\n1\n$ echo 2\n3\n```\n"

    assert mismatches(list(session(page)), tmp_path) == ["$ false\n(exit code 1)", "$ echo 2\n2\n(exit code 0)"]


def flags_in_help(*command):
    printed = CliRunner().invoke(app, [*command, "--help"], env={"COLUMNS": "400"}).output
    rows = re.findall(r"^│[ *]+(--\S+)(.*)", COLOUR.sub("", printed), re.MULTILINE)
    return {
        flag: "".join(re.findall(r"^ +<(\w+(?:\|\w+)+)>", rest))
        for names, rest in rows
        for flag in FLAG.findall(names)
        if flag != "--help"
    }


def section(heading):
    return re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", PAGES["docs/reference.md"], re.MULTILINE | re.DOTALL)[1]


def first_column(heading):
    cells = re.findall(r"^\| (.*?) \|", section(heading), re.MULTILINE)
    return [each.replace("\\|", "|") for cell in cells for each in re.findall(r"`(.*?)`", cell)]


def flags_in_reference(heading):
    entries = [each.partition(" ") for each in first_column(heading) if FLAG.match(each)]
    return {flag: value if re.fullmatch(r"[a-z]+(\|[a-z]+)+", value) else "" for flag, _, value in entries}


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_the_reference_has_the_flags_and_choices_of_help(command):
    listed = flags_in_reference(command or "tfmend")
    if f"`{command}`" in section("Evidence").strip().partition("\n\n")[0]:
        listed |= flags_in_reference("Evidence")

    assert listed == flags_in_help(*command.split())


def test_the_reference_has_the_actions_inputs_and_outputs():
    action = yaml.safe_load((ROOT / "action.yml").read_text())

    assert set(first_column("Action inputs")) == set(action["inputs"])
    assert set(first_column("Step outputs")) == set(action["outputs"])


@pytest.mark.parametrize("name", PAGES)
def test_a_pages_flags_exist(name):
    for command, words in re.findall(r"(?:^|[`$|&] ?)tfmend ([a-z-]+)([^`|&#\n]*)", PAGES[name], re.MULTILINE):
        if command in COMMANDS and command not in ("plan", "apply"):  # those pass Terragrunt's flags on
            known = {"--help", *(flag for each in COMMANDS[command].params for flag in each.opts)}
            assert set(FLAG.findall(words.partition(" -- ")[0])) <= known, f"tfmend {command}{words}"


@pytest.mark.parametrize("name", PAGES)
def test_a_pages_links_lead_somewhere(name):
    def leads_somewhere(path, anchor):
        target = (ROOT / name).parent / path if path else ROOT / name
        if not anchor or not target.exists():
            return target.exists()
        headings = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text(encoding="utf-8")), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", PAGES[name]))

    assert [link for link in links if not leads_somewhere(*link)] == []


def test_help_leads_with_the_readmes_two_commands_and_hides_those_for_scripts():
    shown = re.findall(r"^tfmend (\w+)", PAGES["README.md"], re.MULTILINE)[:2]
    listed = re.findall(r"^│ ([a-z][a-z-]*) ", COLOUR.sub("", CliRunner().invoke(app, ["--help"]).output), re.MULTILINE)

    assert listed[:2] == shown == ["analyze", "resume"]
    assert set(COMMANDS) - set(listed) == {"if-owed", "applied"}


def test_the_readme_links_to_every_page():
    pages = {name for name in PAGES if re.fullmatch(r"docs/[^/]+", name)}

    assert set(re.findall(r"\]\((docs/\w+\.md)\)", PAGES["README.md"])) == pages


def test_the_changelog_begins_with_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]

    assert re.search(r"^## (?!Unreleased)(.*)", PAGES["CHANGELOG.md"], re.MULTILINE)[1] == version

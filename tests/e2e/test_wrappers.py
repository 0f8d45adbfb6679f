"""Behind a script in the engine's place, such as those of setup-terraform and setup-opentofu."""

import os
import shutil

import pytest

from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.project import CONFIGURATION, STRANDED
from tests.e2e.test_stand_in import script
from tests.support import run

SINGLE = 'variable "release" {}\nresource "terraform_data" "a" {}\n'
COPIES_AND_HIDES_2 = """out=$(mktemp); "{engine}" "$@" > "$out"; code=$?
tee -a "${{GITHUB_OUTPUT:-/dev/null}}" < "$out"; rm "$out"; [ $code = 0 ] || [ $code = 2 ]"""
CRASH = "echo 'fatal error: out of memory' >&2; echo 'goroutine 1 [running]:' >&2; exit 0"


def wrap(project, first=""):
    (folder := project.beside("bin")).mkdir()
    script(folder / project.engine, first + "\n" + COPIES_AND_HIDES_2.format(engine=shutil.which(project.engine)))
    project.env["PATH"] = f"{folder}{os.pathsep}{project.env['PATH']}"
    return project


def answered(project, answer, *args):
    argv = (f"tfmend-{project.engine}", "apply", "-no-color", *args)
    return run(*argv, cwd=project.folder, env=project.env, stdin=answer + "\n")


@pytest.mark.parametrize(
    ("edit", "flags"),
    [
        (SINGLE, ["-destroy"]),
        (SINGLE + 'output "o" { value = 1 }\n', []),
        (SINGLE.replace('"a"', '"b"') + "moved {\nfrom = terraform_data.a\nto = terraform_data.b\n}\n", []),
        (SINGLE + 'resource "terraform_data" "b" {}\nimport {\nto = terraform_data.b\nid = "x"\n}\n', []),
    ],
    ids=["destroy", "output", "move", "import"],
)
def test_whatever_the_engine_would_ask_about_needs_a_yes(project, edit, flags):
    wrap(project.deploy(SINGLE))
    (project.folder / "main.tf").write_text(edit)
    state = (project.folder / "terraform.tfstate").read_bytes()
    declined = answered(project, "no", *flags)
    assert (declined.returncode, "Enter a value" in declined.stdout) == (1, True)
    assert (project.folder / "terraform.tfstate").read_bytes() == state


def test_an_empty_plan_needs_none(project):
    result = answered(wrap(project.deploy(SINGLE)), "no")
    assert (result.returncode, "Enter a value" in result.stdout) == (0, False)


def test_the_state_stays_out_of_the_steps_outputs(project):
    with HttpBackend() as backend:
        project.env |= backend.env
        wrap(project.deploy(CONFIGURATION + 'terraform {\n  backend "http" {}\n}\n').fail())
        project.env["GITHUB_OUTPUT"] = str(outputs := project.beside("outputs"))
        assert project.tfmend("ci", "--taint").returncode == 0
    assert {line.partition("=")[0] for line in outputs.read_text().splitlines()} == {
        "count",
        "addresses",
        "invoke",
        "retry_is_safe",
    }


def test_a_crash_that_exits_0_is_a_failure_and_its_debts_are_kept(project):
    began = "echo 'terraform_data.settings: Modifying...'"
    wrap(project.deploy(), f'if [ "$1" = apply ] && rm ../crash 2>/dev/null; then {began}; {CRASH}; fi')
    project.beside("crash").touch()
    assert (answered(project, "yes").returncode, "plan" in project.kept) == (1, True)
    assert (answered(project, "yes").returncode, project.created) == (0, STRANDED)


def test_a_crashed_pull_is_no_empty_state(project):
    with HttpBackend() as backend:
        project.env |= backend.env
        project.deploy(CONFIGURATION + 'terraform {\n  backend "http" {}\n}\n').fail()
        found = wrap(project, f'if [ "$1" = state ]; then {CRASH}; fi').report()
    assert (found["retry_is_safe"], "could not be pulled" in " ".join(found["notes"])) == (False, True)

"""With nothing owed, the stand-in cannot be told from the engine.

The tables follow the engines' parsers: main.go, and apply.go, plan.go, extended.go and view.go in command/arguments.
"""

import shlex
import signal
from functools import cache

import pytest

from tests.e2e.twins import Twins, in_bash, on_terminal, piped, signalled
from tests.support import require

YES = "apply -auto-approve"
SLOW = [*YES.split(), "-no-color", "-var=v=2", "-var=step=touch started; echo waiting; exec sleep 60"]


def call(line, stdin="", **options):
    return pytest.param(piped(shlex.split(line), stdin, **options), id=f"{line} {stdin!r} {options or ''}".strip())


GUARDED = [
    call(f"{YES} -var v=1"),
    call("apply --auto-approve=T --var-file two.tfvars -lock=0 -lock-timeout 1s -parallelism=1 -backup=old.tfstate"),
    call(f"{YES} -var v=2 -json -input=false -target=terraform_data.b"),
    call(f"{YES} -var v=2 -target terraform_data.a -no-color"),
    call(f"{YES} -var v=1 -replace terraform_data.c -refresh=false -var undeclared=1"),
    call(f"{YES} -var v=big -replace terraform_data.c -compact-warnings"),
    call(f"{YES} -var v=2 -var 'step=exit 1'"),
    call(f"{YES} -var v=2 -state=terraform.tfstate -state-out=new.tfstate -no-color"),
    call(f"{YES} -var v=2 -var tags=3"),
    call(f"{YES} -var v=2 -var tags=3 -json"),
    call(f"{YES} -var v=2 -destroy -refresh-only"),
    call(YES, "2\n"),
    call("apply -var v=big", "yes \n", TF_WORKSPACE="other"),
    call("apply -var v=2 -auto-approve -auto-approve=false -no-color", " yes\n"),
    call("apply -var v=2", "yes"),
    call("apply -var v=2 -input=false", "yes\n", TF_INPUT="0", TF_IN_AUTOMATION="1"),
    call("apply -var v=1 -destroy", "yes\n"),
    call("apply -var v=2 -refresh-only", "no\n"),
    call("apply -lock=false -- saved -no-color"),
    call("apply -json -replace=terraform_data.c saved"),
    call(f"-chdir=root {YES} -var-file=two.tfvars", above=True),
    call("apply", TF_CLI_ARGS="-var 'v=a b'", TF_CLI_ARGS_apply="-auto-approve -var v=3", TF_CLI_ARGS_plan="-destroy"),
    call(f"{YES} -var v=2 -no-color", TF_VAR_v="3"),
    call("plan -var v=2 -detailed-exitcode -out=new"),
    call("destroy -var v=1", "yes\n"),
    call("-version"),
    call("-help"),
    call("plan -help"),
    call(f"{YES} -var v=2 -v"),
    call("-chdir=nowhere apply"),
    pytest.param(in_bash(f"$0 {YES} -var-file=<(cat two.tfvars)"), id="variables from a pipe"),
    pytest.param(signalled(SLOW, signal.SIGTERM, to_group=False), id="SIGTERM"),
    pytest.param(signalled(SLOW, signal.SIGINT, to_group=True), id="SIGINT to the group"),
    pytest.param(
        on_terminal(["apply", "-var=step=: > /dev/tty"], ("Enter a value:", "big\n"), ("Enter a value:", "yes\n")),
        id="a wide terminal, with /dev/tty",
    ),
]
ONLY_TOFU = [
    call(f"{YES} -var v=2 -exclude terraform_data.b -concise -show-sensitive -consolidate-warnings=false"),
    call(f"{YES} -var v=2 -target-file targets -deprecation=module:none -consolidate-errors"),
]
HANDED_OVER = [
    call("apply -var v=2 -auto-approve="),
    call("apply -var v=2 -json"),
    call("apply saved -auto-approve"),
    call("apply main.tf"),
    call(f"{YES} -var v=2 -out=new"),
    call(f"{YES} -var v=2 --no-color"),
    call(f"{YES} -var v=2 -chdir=."),
    call(YES, TF_CLI_ARGS="-var v=2; -destroy"),
]


@pytest.fixture(scope="module")
def twins_of(tmp_path_factory):
    return cache(lambda name: Twins(tmp_path_factory.mktemp("twins"), require(name)))


@pytest.fixture
def twins(twins_of, engine):
    return twins_of(engine)


@pytest.mark.parametrize(
    ("engine", "act"),
    [
        pytest.param(name, *each.values, id=f"{name}: {each.id}")
        for name, table in (("terraform", GUARDED), ("tofu", GUARDED + ONLY_TOFU))
        for each in table
    ],
)
def test_the_same_state_stdout_and_exit_code(twins, act):
    engine, stand_in = twins.both(act)
    assert (stand_in.stdout, stand_in.code, stand_in.files) == (engine.stdout, engine.code, engine.files)
    assert "tfmend" not in twins.stderr or (engine.code and "not guarded" not in twins.stderr)


@pytest.mark.parametrize("act", HANDED_OVER)
def test_what_tfmend_cannot_follow_goes_to_the_engine_with_a_word(twins, act):
    engine, stand_in = twins.both(act)
    assert (stand_in, "not guarded" in twins.stderr) == (engine, True)


@pytest.mark.parametrize("stop", ["\x03", signal.SIGINT], ids=["Ctrl-C", "kill"])
def test_on_a_terminal_the_engine_is_interrupted_once(twins, stop):
    engine, stand_in = twins.both(on_terminal(SLOW, ("(local-exec): waiting", stop)))
    shown = "".join(stand_in.stdout)
    assert (stand_in.code, stand_in.files) == (engine.code, engine.files)
    assert (shown.count("Interrupt received"), "Two interrupts" in shown) == (1, False)


def test_ctrl_c_at_the_question_applies_nothing(twins):
    engine, stand_in = twins.both(on_terminal(["apply", "-var=v=2"], ("Enter a value:", "\x03")))
    assert (stand_in.code, stand_in.files) == (engine.code, engine.files)


def test_when_a_pipe_closes_the_apply_runs_to_its_end(twins):
    whole, _ = twins.both(piped([*YES.split(), "-var=v=2"]))
    _, cut = twins.both(in_bash(f"$0 {YES} -var=v=2 2>&1 | true; exit ${{PIPESTATUS[0]}}"))
    assert (cut.code, cut.files) == (0, whole.files)

"""Lost actions on a real Terraform, with the local provider."""

import json

import pytest

from tests.e2e.actions.root import NOISE, PREAMBLE, ActionRoot, action, resource, trigger
from tests.e2e.actions.scenario import run_scenario
from tests.e2e.screen import ENTER, Screen
from tests.support import require

NAMES = ("one", "two", "three")
SITE = PREAMBLE + "".join(map(action, NAMES)) + resource("site", "input = var.release", trigger("after_update", *NAMES))
LOST = ["action.local_command.two", "action.local_command.three"]
ONCE = ["planned one", "invoked two", "invoked three"]


@pytest.fixture
def empty(tmp_path):
    require("terraform")
    return ActionRoot(tmp_path / "infra dir")


@pytest.fixture
def root(empty):
    return empty.deploy(SITE).arm("two")


@pytest.mark.parametrize(
    ("style", "saved"), [([], True), (["-json"], True), (["-no-color"], False), (["-json"], False)]
)
def test_output_that_looks_like_the_engines_is_not_taken_for_it(root, style, saved):
    root.beside("noise").write_text(NOISE)
    found = root.release_with(*style, saved=saved).report()
    assert (found["invoke"], len(found["failures"]), found["unchecked"], found["leftovers"]) == (LOST, 1, [], [])


@pytest.mark.parametrize("shell", ["sh", "powershell"])
def test_a_script_goes_on_from_where_it_failed_and_then_does_nothing(root, shell):
    assert root.release_with().tfmend("ci").returncode == 3
    script = root.beside("recover.sh" if shell == "sh" else "recover.ps1")
    script.write_text(root.tfmend("commands", "--apply", "--shell", shell).stdout)
    run = f'sh "{script}"' if shell == "sh" else f'{require("pwsh")} -NoProfile -File "{script}"'

    root.arm("three")
    assert (root.sh(run).returncode, root.ledger) == (1, ONCE[:2])
    assert [root.sh(run).returncode for _ in range(2)] == [0, 0]
    assert (root.ledger, root.tfmend("ci").returncode) == (ONCE, 0)


def test_ctrl_c_stops_a_script_though_the_engine_exits_0(root):
    root.release_with().arm("two", "interrupt")
    assert root.recover().returncode == 1
    assert [each["verdict"] for each in root.report()["actions"]][-2:] == ["unknown", "lost"]
    assert root.ledger == ONCE[:1]


def test_ctrl_c_in_its_apply_stops_a_script_before_it_invokes(empty):
    later = resource("later", "triggers_replace = terraform_data.site.output", trigger("after_create", "four"))
    root = empty.deploy(SITE + action("four") + later).arm("two").arm("create.later").release_with()
    assert root.arm("four", "interrupt").recover().returncode == 1
    assert root.ledger == ["planned one", "planned create.later"]


def test_apply_names_them_and_auto_approve_is_no_yes(root):
    assert root.tfmend("apply", "-auto-approve").returncode == 1
    for command in (["plan"], ["apply", "-auto-approve"]):
        again = root.tfmend(*command)
        assert (again.returncode, LOST[0] in again.stderr, root.ledger) == (0, True, ONCE[:1])

    assert [root.tfmend("apply", "-auto-approve", "--invoke-lost").returncode for _ in range(2)] == [0, 0]
    assert (root.ledger, root.tfmend("ci").returncode, "plan" in root.kept) == (ONCE, 0, False)


def test_apply_asks_on_a_terminal_and_leaves_what_is_forgiven(root):
    root.tfmend("apply", "-auto-approve")
    screen = Screen(root.folder, root.env, "apply", "--forgive", LOST[0])
    screen.answer("Enter a value", "yes" + ENTER).answer("Invoke them now?", "yes" + ENTER)
    assert (screen.end(), root.ledger, root.tfmend("ci").returncode) == (0, ["planned one", "invoked three"], 0)


def test_one_invoked_by_hand_is_not_invoked_again(root):
    root.release_with().logged("by-hand.log", "terraform", "apply", "-auto-approve", f"-invoke={LOST[0]}")
    assert root.report()["invoke"] == LOST[1:]
    assert root.tfmend("apply", "-auto-approve", f"-invoke={LOST[1]}").returncode == 0
    assert ([line.split()[1] for line in root.ledger], root.tfmend("ci").returncode) == (list(NAMES), 0)


def test_the_wizard_asks_before_it_invokes(root):
    screen = Screen(root.release_with().folder, root.env)
    screen.answer("Invoke which", ENTER)
    screen.answer("Apply this plan?", "y" + ENTER).answer("Invoke action.", "y" + ENTER)
    assert (screen.end(), root.ledger) == (0, ONCE)


def test_a_printed_plan_gets_its_keys_from_the_configuration(empty):
    keyed = action("purge", "purge.${each.key}", 'for_each = toset(["a b", "c"])') + action("first")
    calls = trigger("after_update", "first", "purge[each.key]")
    site = resource("site", 'for_each = toset(["a b"])\ninput = var.release', calls)
    found = empty.deploy(PREAMBLE + keyed + site).arm("first").release_with(saved=False).report()
    assert found["invoke"] == ["action.local_command.first", 'action.local_command.purge["a b"]']


def test_a_terragrunt_unit(empty):
    (empty.folder / "terragrunt.hcl").write_text("")
    backend = f'terraform {{\nbackend "local" {{ path = "{empty.beside("state")}" }}\n}}\n'
    root = empty.deploy(backend + SITE.replace("../act.sh", str(empty.beside("act.sh"))))
    script = root.beside("act.sh")
    script.write_text(f'cd "{root.folder}"\n{script.read_text()}')
    root.env |= {"TFMEND_ENGINE": require("terragrunt"), "TG_TF_PATH": "terraform"}

    assert root.arm("two").tfmend("apply", "-auto-approve").returncode == 1
    assert json.loads(root.tfmend("commands", "--format", "json").stdout)["invoke"] == LOST
    assert (root.recover().returncode, root.ledger) == (0, ONCE)


@pytest.mark.parametrize(
    "seed", [0, 1, 2, pytest.param(7, id="with only the plan, --include shows that it was started")]
)
def test_a_random_failure_misses_none_and_repeats_none(seed, tmp_path):
    require("terraform")
    outcome = run_scenario(seed, tmp_path)
    assert outcome.problems == [], outcome.story
    assert outcome.counts["invoked"]


STAGED = SITE.replace('"two"]', '"two", var.stage]') + 'variable "stage" { default = "dev" }\n'


@pytest.fixture
def staged(empty):
    empty.beside("act.sh").write_text(empty.beside("act.sh").read_text().replace('"$how $1"', '"$how $*"'))
    return empty.deploy(STAGED).arm("two")


def test_it_is_invoked_with_the_variables_of_the_run_that_lost_it(staged):
    assert staged.tfmend("apply", "-auto-approve", "-var=stage=prod").returncode == 1
    assert staged.tfmend("apply", "-auto-approve").returncode == 0
    assert (staged.recover().returncode, staged.ledger[1]) == (0, "invoked two prod")


def test_with_other_values_it_waits_for_a_yes(staged):
    assert staged.tfmend("apply", "-auto-approve", "-var=stage=prod").returncode == 1
    staged.env["TF_VAR_stage"] = "test"
    unasked, stopped = staged.tfmend("apply", "-auto-approve", "--invoke-lost"), staged.recover()
    assert (unasked.returncode, stopped.returncode, staged.ledger) == (0, 3, ONCE[:1])
    assert f"--allow {LOST[0]}" in " ".join(stopped.stderr.split())
    assert (staged.recover("--allow", LOST[0]).returncode, staged.ledger[1]) == (0, "invoked two test")


def test_forgiving_one_loss_does_not_forgive_the_next(root):
    root.tfmend("apply", "-auto-approve")
    root.arm("two").release(3)
    assert root.tfmend("apply", "-auto-approve", "--forgive", LOST[0]).returncode == 1
    assert root.report()["invoke"] == LOST


def test_the_action_of_an_object_that_is_gone_is_not_invoked(root):
    root.tfmend("apply", "-auto-approve")
    root.ok("destroy", "-auto-approve")
    assert root.tfmend("apply", "-auto-approve", "--invoke-lost").returncode == 0
    assert ([each for each in root.ledger if "invoked" in each], root.tfmend("ci").returncode) == ([], 0)


def test_a_lost_action_and_its_receipt_follow_their_module(empty):
    def call(name, *former):
        moves = (f"moved {{\nfrom = module.{each}\nto = module.{name}\n}}\n" for each in former)
        return f'variable "release" {{}}\nmodule "{name}" {{\nsource = "./m"\nrelease = var.release\n}}\n' + "".join(
            moves
        )

    (empty.folder / "m").mkdir()
    (empty.folder / "m/main.tf").write_text(SITE)
    root = empty.deploy(call("a")).arm("two")
    root.tfmend("apply", "-auto-approve")
    for names, fault in ((("b", "a"), "three"), (("c", "b"), "none")):
        (root.folder / "main.tf").write_text(call(*names))
        root.arm(fault).ok("init")
        root.tfmend("apply", "-auto-approve", "--invoke-lost")
    assert (root.ledger, root.tfmend("ci").returncode) == (ONCE, 0)


def test_a_saved_invoke_plan_is_not_refused_over_a_debt(empty):
    lost = resource("web", "depends_on = [terraform_data.gate]", "replace_triggered_by = [terraform_data.site]")
    gate = resource("gate", "triggers_replace = terraform_data.site.output", "")
    root = empty.deploy(SITE + gate + lost.replace("lifecycle {", "lifecycle {\ncreate_before_destroy = true"))
    root.arm("create.gate").tfmend("apply", "-auto-approve")
    steps = (("plan", f"-invoke={LOST[0]}", "-out=p"), ("apply", "p"))
    assert ([root.tfmend(*each).returncode for each in steps], root.report()["replace"]) == (
        [0, 0],
        ["terraform_data.web"],
    )

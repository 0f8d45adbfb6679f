"""The three forms of one recorded plan must become one record."""

import json

import pytest
from msgspec.structs import replace

from tests.support import FIXTURES, INCIDENTS, copy_of, report
from tfmend.read.address import parse_address
from tfmend.read.log.reader import read_log
from tfmend.read.plan.plan import Action, Coverage
from tfmend.system.root.saved_plan import read_plan


def changed(change):
    return {(delta.path[0], delta.known) for delta in change.details().deltas if not delta.cosmetic}


@pytest.mark.parametrize("name", INCIDENTS)
def test_the_forms_agree(name):
    binary, shown = (read_plan(each, (FIXTURES / name / each).read_bytes()) for each in ("tfplan", "more/plan.json"))
    ((run,),) = read_log("log", (FIXTURES / name / "more/plan.log").read_bytes()).values()

    assert binary.outline() == shown.outline() == run.plan.outline()
    assert binary.coverage == shown.coverage == run.plan.coverage
    assert (binary.engine, binary.variables) == (shown.engine, shown.variables)
    for address, change in binary.changes.items():
        assert replace(change, values=None) == replace(shown.changes[address], values=None)
        assert changed(change) == changed(shown.changes[address])
        assert address not in run.plan.changes or run.plan.changes[address].before_id == change.before_id


PRINTED = """
  # a.b will be replaced due to changes in replace_triggered_by
  # (moved from a.old)
-/+ resource "a" "b" {
      ~ id     = "one" -> (known after apply)
      ~ tags   = {
          ~ "k" = "v1" -> "v2"
        }
      ~ script = <<-EOT
            }
            Error: only text
          + a.b: Creating...
        EOT
      ~ links  = [ # forces replacement
          - "x",
          + (known after apply),
        ]
      ~ all    = {
          - "k" = "v1"
        } -> (known after apply)
      ~ disk {
          ~ size = 1 -> 2
        }
    }

Plan: 1 to add, 0 to change, 1 to destroy.
"""


@pytest.mark.parametrize("text", [PRINTED, "\n".join(line.strip().replace("~", "!") for line in PRINTED.splitlines())])
def test_a_printed_change(text):
    (run,) = read_log("log", text.encode())[""]

    change = run.plan.changes[parse_address("a.b")]
    assert (change.action, change.before_id, str(change.moved_from), change.forced) == (
        Action.DESTROY_FIRST,
        "one",
        "a.old",
        (("links",),),
    )
    assert changed(change) == {
        ("id", False),
        ("tags", True),
        ("script", True),
        ("links", False),
        ("all", False),
        ("disk", True),
    }
    assert (run.errors, run.operations, run.plan.coverage) == ((), {}, Coverage.WHOLE)


def test_a_printed_plan_with_a_part_missing_is_a_fragment():
    (run,) = read_log("log", PRINTED.replace("1 to add", "2 to add").encode())[""]
    assert run.plan.coverage is Coverage.FRAGMENT


SAVED_AS = {
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "with a mark": lambda text: text.encode("utf-8-sig"),
    "sorted": lambda text: json.dumps(json.loads(text), sort_keys=True, indent=2).encode(),
    "new fields": lambda text: (
        text.replace('"change":{', '"novel":[1],"change":{').replace('"mode"', '"novel":1,"mode"').encode()
    ),
    "wrapped": lambda text: (
        f"[command]terraform-bin\n{text}::debug::Terraform exited with code 0.\n::debug::stdout: {text}".encode()
    ),
}


@pytest.mark.parametrize("state", ["more/state.json", "terraform.tfstate"])
@pytest.mark.parametrize("how", SAVED_AS)
def test_json_as_users_save_it(how, state, tmp_path):
    folder, evidence = (
        copy_of("stranded-workers", tmp_path),
        {"plan": "more/plan.json", "state": state, "logs": ["apply.log"]},
    )
    clean = report(folder, **evidence)
    for name in ("more/plan.json", state):
        (folder / name).write_bytes(SAVED_AS[how]((folder / name).read_text()))
    assert report(folder, **evidence) == clean


def test_a_printed_plan_can_create_and_then_forget():
    """The text is made up, since no plan with this symbol has been recorded."""
    text = '  # a.b must be replaced\n+/. resource "a" "b" {\n      ~ id = "one" -> (known after apply)\n    }\n'
    ((run,),) = read_log("log", f"Terraform will perform the following actions:\n\n{text}".encode()).values()
    change = run.plan.changes[parse_address("a.b")]
    assert (change.action, change.before_id) == (Action.CREATE_AND_FORGET, "one")

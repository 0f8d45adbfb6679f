"""What real engines accept and print, read back."""

import pytest

from tests.support import verdicts
from tfmend.read.address import parse_address
from tfmend.read.log.reader import read_log
from tfmend.read.log.run import Ending
from tfmend.system.root.config import folder_config

TRIGGER = """
variable "release" {}
resource "terraform_data" "t" { input = var.release }
"""
SPELLINGS = {
    "module": "resource.terraform_data.t",
    "for": "/* type */ terraform_data . t . input # name\n",
    "सर्वर": "terraform_data.keyed[\n0e0\n]",
    "a·b--": "terraform_data.keyed.0.output",
}
REFUSED_BY_PYTHON_HCL2 = "terraform_data /* type */ . # name\n t . input"
KEYED = 'resource "terraform_data" "keyed" {\ncount = 1\ninput = "${\nvar.release\n}"\n}\n'


def dependent(name, reference="terraform_data.t"):
    value = f"<<-{name}\n${{\n1 + 1\n}} }}\n{name}\n"
    return (
        f"resource terraform_data {name} {{\ninput = {value}lifecycle {{ replace_triggered_by = [{reference}] }}\n}}\n"
    )


def run_in(text):
    ((run,),) = read_log("log", text.encode()).values()
    return run


def test_odd_spellings_in_a_module_with_a_computed_source(project):
    if project.version < {"terraform": (1, 15), "tofu": (1, 8)}[project.engine]:
        pytest.skip("this engine takes only a literal source")
    (project.folder / "app").mkdir()
    module = TRIGGER + KEYED + "".join(dependent(*each) for each in SPELLINGS.items())
    module += dependent("unread", REFUSED_BY_PYTHON_HCL2)
    (project.folder / "app/main.tf").write_text(module, encoding="utf-8")
    project.deploy(
        'variable "release" {}\nlocals { name = "app" }\n'
        'module "data" {\nsource = "./${local.name}"\nrelease = var.release\n}\n'
    )
    targets = [f"-target=module.data.terraform_data.{name}" for name in ("t", "keyed")]
    dependents = {f"module.data.terraform_data.{name}" for name in SPELLINGS}
    triggered = {str(address) for address, change in run_in(project.ok("plan")).plan.outline().items() if change[1]}
    assert triggered == {*dependents, "module.data.terraform_data.unread"}

    log = project.ok("apply", "-auto-approve", "-compact-warnings", *targets)
    (project.folder / "apply.log").write_text(log, encoding="utf-8")

    assert run_in(log).targeted
    found = project.report("--log", "apply.log")
    assert verdicts(found) == dict.fromkeys(dependents, "lost")
    assert "module.data.terraform_data.unread could not be read" in found["unchecked"][0]


@pytest.mark.parametrize(
    ("own", "override", "ignored"), [("[input]", "[]", {"input"}), ("all", "[triggers_replace]", {"*"})]
)
def test_an_override_does_not_take_these_back(own, override, ignored, project):
    block = 'resource "terraform_data" "t" {{\ninput = var.release\nlifecycle {{ ignore_changes = {} }}\n}}\n'
    (project.folder / "override.tf").write_text(block.format(override))
    project.deploy('variable "release" {}\n' + block.format(own))

    assert project.is_settled
    assert folder_config(project.folder, project.engine).block(parse_address("terraform_data.t")).ignored == ignored


def test_modes(project):
    project.deploy(TRIGGER + dependent("d"))
    for style in ("-no-color", "-json"):
        assert run_in(project.ok("plan", style)).plain
        assert not run_in(project.ok("plan", "-destroy", style)).plain
    assert not run_in(project.ok("apply", "-refresh-only", "-auto-approve")).plain

    (project.folder / "main.tf").write_text('variable "release" {}')
    for style in ("-no-color", "-json"):
        assert run_in(project.ok("plan", style)).plain, "a plain plan may delete everything too"
    assert not run_in(project.ok("destroy", "-auto-approve", "-json")).plain


@pytest.mark.parametrize("style", ["-no-color", "-json"])
def test_a_clean_apply_cut_at_any_byte_is_whole_or_in_doubt(style, project):
    project.deploy(TRIGGER + dependent("d")).ok("plan", "-out=tfplan")
    log = project.ok("apply", style, "tfplan")
    clean = run_in(log)
    assert (clean.ending, clean.has_holes) == (Ending.COMPLETE, False)

    first, last = log.index("\n", log.index("Destroying...")), log.rindex("\n", 0, log.index("Apply complete!"))
    for cut in [*(log[at:] for at in range(last)), *(log[:at] for at in range(first, len(log)))]:
        run = run_in(cut)
        assert run.ending is Ending.NONE or run.has_holes or run.operations == clean.operations

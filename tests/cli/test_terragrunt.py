"""What `tfmend apply` asks of Terragrunt. A script that prints its arguments stands in for that."""

import os

import pytest

from tests.check.support import write
from tests.support import SCRIPTS, environment, tfmend

PLUGIN = 'engine {\n  source = "/opt/plugin"\n}\n'


def apply(folder, files, *flags):
    write(folder, {"bin/terragrunt": '#!/bin/sh\necho "terragrunt $*"\n', "live/app/terragrunt.hcl": ""} | files)
    (folder / "bin" / "terragrunt").chmod(0o755)
    return tfmend("apply", *flags, cwd=folder / "live", env=environment(PATH=f"{folder / 'bin'}{os.pathsep}{SCRIPTS}"))


@pytest.mark.parametrize("flag", ["-a", "--filter=app"])
def test_a_flag_for_many_units_selects_terragrunt_in_a_folder_that_is_no_unit(tmp_path, flag):
    assert apply(tmp_path, {}, flag).stdout == f"terragrunt apply {flag}\n"


@pytest.mark.parametrize(
    ("root", "flags", "is_guarded"),
    [
        (PLUGIN, [], False),
        (PLUGIN, ["--no-engine"], True),
        ('inputs = {\n  engine = { name = "mysql" }\n}\n', [], True),
    ],
)
def test_a_run_through_an_engine_plugin_is_said_to_be_unguarded(tmp_path, root, flags, is_guarded):
    result = apply(tmp_path, {"root.hcl": root}, "--all", *flags)
    assert (result.returncode, "This run is not guarded" in result.stderr) == (0, not is_guarded)

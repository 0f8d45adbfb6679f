"""No report holds a value that a flag or a named file gave."""

import pytest

from tests.story import LAST
from tests.support import environment, tfmend


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        (["--var", "anything=hunter2-xyzzy"], {}),
        (["--var-file", "envs/prod.tfvars"], {}),
        ([], {"TF_CLI_ARGS_apply": "-var-file envs/prod.tfvars"}),
    ],
)
def test_in_no_file_of_ci(story, flags, env):
    story.resource("cloud_vm.t", ["update"], size="large").resource("cloud_vm.d", LAST, triggers="cloud_vm.t")
    story.updated("cloud_vm.t", size="large").log("cloud_vm.d: Creating...").error("cloud_vm.d", "bad hunter2-xyzzy")
    (story.write() / "envs").mkdir()
    (story.folder / "envs/prod.tfvars").write_text('anything = { nested = ["hunter2-xyzzy"] }\n')
    result = tfmend("ci", "--out", "out", *flags, cwd=story.folder, env=environment(**env))
    written = [each.read_text() for each in (story.folder / "out").iterdir()]
    assert (result.returncode, len(written), "bad (sensitive)" in result.stdout) == (3, 4, True)
    assert "hunter2" not in "".join([result.stdout, result.stderr, *written])
    assert ("TF_VAR_anything" in result.stdout) == (flags[:1] == ["--var"])

import pytest

from tfmend.system.root.folder import Folder

LOG = b"cloud_vm.a: Creating...\ncloud_vm.a (local-exec): one%btwo\n\nError: the API said no\n"


@pytest.mark.parametrize(("nuls", "logs"), [(1, 1), (500, 0)])
def test_a_stray_nul_does_not_hide_a_log_but_a_binary_file_is_none(tmp_path, nuls, logs):
    (tmp_path / "apply.log").write_bytes(LOG % (b"\0" * nuls))
    assert len(Folder(tmp_path).logs()) == logs

"""Format 1, written out by hand. Every later release must pass this unchanged."""

import shutil

from tests.support import FIXTURES, report, verdicts

RECORD = """{
  "format_version": 1,
  "receipts": {
    "terraform_data.dispatcher": {"settlement": "forgiven", "lineage": "", "serial": 99, "time": 1.5},
    "terraform_data.worker[\\"night shift\\"]": {"settlement": "replaced", "lineage": "", "serial": 99, "time": 1.5},
    "terraform_data.worker[\\"eu: west\\"]": {"settlement": "tainted", "lineage": "", "serial": null, "time": 0}
  },
  "cleared_at": ["a-lineage", 1]
}"""


def test_format_1_opens_whole(tmp_path, monkeypatch):
    source, run = FIXTURES / "stranded-workers", tmp_path / ".tfmend" / "staging" / "run-000001"
    run.mkdir(parents=True)
    out, marker, err = (source / "apply.log").read_bytes().partition(b"Error: ")
    for name, data in {"stdout.log": out, "stderr.log": marker + err, "exit-code": b"1\n"}.items():
        (run / name).write_bytes(data)
    shutil.copy(source / "tfplan", run / "plan")
    shutil.copy(source / "terraform.tfstate", tmp_path)
    (run.parent / "record.json").write_text(RECORD)
    monkeypatch.setenv("TF_WORKSPACE", "staging")

    found = report(tmp_path)

    assert "terraform_data.dispatcher" not in verdicts(found)
    assert verdicts(found)['terraform_data.worker["night shift"]'] == "done"
    assert (len(found["replace"]), found["failures"][0]["cause"]) == (5, "provisioner")

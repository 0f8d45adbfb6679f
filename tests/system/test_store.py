"""Format 1, written out by hand. Every later release must pass this unchanged."""

import json
import shutil

import msgspec

from tests.support import FIXTURES, report, verdicts
from tfmend.read.note import read_note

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


def test_a_note_of_format_1_opens_whole():
    record = (
        '{"serial":7,"first_serial":3,"plan":"0123","is_unfinished":true,"has_every_step":true,"known_plans":["0123"],'
        '"steps":[[["","cloud_vm","a",0,"managed"],["delete_done","create"]]],'
        '"replacements":[{"address":["module.m","cloud_vm","d","x","managed"],"verdict":"lost","origin":"triggered",'
        '"triggers":[["module.m","cloud_vm","t",null,"managed"]],"id":"ab","id_is_generated":true}],'
        '"updates":[{"address":["","cloud_db","main",null,"managed"],"verdict":"at_risk","attributes":["key"]}],'
        '"orphans":[{"address":["","cloud_vm","a",0,"managed"],"situation":"create_in_flight"}]}'
    )
    value = {"details": None, "format_version": 1, "read_me": "", "serial": 7}

    note = read_note(value, ["object", {"details": ["object", {record: "bool"}]}])

    assert json.loads(msgspec.json.encode(note)) == json.loads(record)
    assert str(note.replacements[0].address) == 'module.m.cloud_vm.d["x"]'

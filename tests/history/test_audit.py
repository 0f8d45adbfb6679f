"""What the state's past versions show. `d` is triggered by `t`."""

import errno
import json
import os
from datetime import UTC, datetime
from pathlib import Path

import jsonschema
import pytest

from tests.story import new_id
from tests.support import FIXTURES, ROOT, environment, report, run, tfmend, verdicts
from tests.versions import DAY, START, Versions, block
from tfmend.errors import TfmendError
from tfmend.history.command import audit_root
from tfmend.report.json_report import json_report
from tfmend.system.root.selection import Selection

D = "cloud_vm.d"


@pytest.fixture
def past(tmp_path):
    return started(tmp_path)


def started(folder, reference="", trigger=(), dependent=()):
    made = Versions(folder).configure(block("t"), block("d", f"cloud_vm.t{reference}"))
    return made.put("t", **dict(trigger)).put("d", ["t"], **dict(dependent)).save()


def audit(past, **flags):
    return json.loads(json_report(audit_root(Selection(past.folder, history=str(past.folder / "states"), **flags))))


def rewrite(path, text):
    written = path.stat().st_mtime
    path.write_text(text)
    os.utime(path, (written, written))


def command(past, *args):
    return tfmend("audit", "--history", "states", *args, cwd=past.folder)


def accept(past, address):
    return tfmend("accept", address, "--history", "states", cwd=past.folder)


def commit(past, day):
    time = f"@{START + int(day * DAY)} +0000"
    env = environment(GIT_AUTHOR_DATE=time, GIT_COMMITTER_DATE=time, GIT_CONFIG_GLOBAL="/dev/null")
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
    for args in (("init",), ("add", "main.tf"), ("commit", "-m", "Change"), ("rev-parse", "HEAD")):
        result = run(*git, *args, cwd=past.folder, env=env)
        assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_the_recorded_history():
    folder = FIXTURES / "old-loss"
    result = tfmend("audit", folder, "--history", folder / "history", "--format", "json")

    found = json.loads(result.stdout)
    jsonschema.validate(found, json.loads((ROOT / "docs" / "report.schema.json").read_text()))
    dates = found["replacements"][0]["history"]
    assert (result.returncode, found["replace"]) == (3, ["terraform_data.deployment"])
    assert (dates["changed"]["serial"], dates["dependent"]["serial"], dates["is_creation"]) == (3, 2, True)


def test_a_replacement_in_the_same_or_a_later_version_pays(past):
    past.put("t", size="large").put("d", id=new_id()).save()
    assert audit(past)["retry_is_safe"]
    past.put("t", size="huge").save().put("d", id=new_id()).save()
    assert (audit(past)["retry_is_safe"], audit(past)["history"]["versions"]) == (True, 2)


def test_objects_are_followed_through_renames(past):
    past.put("t", size="large").save()
    past.objects = {"u[0]": past.objects["t"], "e": past.objects["d"]}
    past.configure(block("u"), block("e", "cloud_vm.u")).put("e", ["u"]).save()
    assert verdicts(audit(past)) == {"cloud_vm.e": "lost"}


def test_an_object_that_was_deposed_for_a_moment_is_still_the_old_one(past):
    assert audit(past.save(deposed=["t"]).save())["retry_is_safe"]
    assert verdicts(audit(past.put("t", size="large").save(deposed=["d"]).save())) == {D: "lost"}


@pytest.mark.parametrize(("is_same", "expected"), [(False, {D: "lost"}), (True, {})])
def test_a_trigger_that_was_gone_for_a_version(past, is_same, expected):
    old = past.objects.pop("t")
    assert verdicts(audit(past.save().put("t", **old if is_same else {}).save())) == expected


def test_doubt_passes_through_a_trigger_that_leaves_no_trace(tmp_path):
    past = Versions(tmp_path).configure(block("t"), block("d", "cloud_vm.t"), block("e", "cloud_vm.d.id"))
    past.put("t").put("d", ["t"], id="name").put("e", ["d", "t"]).save().put("t", size="large").save()
    assert verdicts(audit(past)) == {D: "unknown", "cloud_vm.e": "unknown"}


def test_without_git_the_dependency_dates_the_rule(tmp_path):
    past = Versions(tmp_path).configure(block("t"), block("d", "cloud_vm.t"))
    past.put("t").put("d").save().put("t", size="large").save().put("d", ["t"]).save()
    assert audit(past)["retry_is_safe"]


def test_git_dates_a_rule_that_a_dependency_does_not(past):
    past.put("t", size="large").save().save().save()
    for day, text in ((0, ""), (2.5, "# later\n")):
        commit(past.configure(block("t"), block("d"), text), day)
    added = commit(past.configure(block("t"), block("d", "cloud_vm.t")), 3.5)
    assert audit(past)["retry_is_safe"]

    (found,) = audit(past.put("t", size="huge").save())["replacements"]
    assert (found["verdict"], found["history"]["changed"]["commit"]) == ("lost", added)


def test_a_rule_that_was_applied_before_it_was_committed_is_doubt(past):
    commit(past.configure(block("t"), block("d")), 0)
    past.configure(block("t"), block("d", "cloud_vm.t")).put("t", size="large").save()
    assert verdicts(audit(past)) == {D: "unknown"}


def test_a_value_that_was_ignored_then_fired_nothing(past):
    commit(past.configure(block("t", lifecycle="ignore_changes = [size]"), block("d", "cloud_vm.t")), 0)
    commit(past.put("t", size="large").save().configure(block("t"), block("d", "cloud_vm.t")), 3)
    assert audit(past)["retry_is_safe"]


def test_an_accepted_loss_is_quiet_until_its_trigger_changes_again(past):
    past.put("t", size="large").save()
    assert (accept(past, "cloud_vm.t").returncode, command(past).returncode) == (1, 3)
    assert (accept(past, D).returncode, command(past).returncode) == (0, 0)

    past.objects["e"] = past.objects.pop("d")
    past.configure(block("t"), block("e", "cloud_vm.t")).put("e", ["t"]).save()
    assert audit(past)["retry_is_safe"]
    assert verdicts(audit(past.put("t", size="huge").save())) == {"cloud_vm.e": "lost"}


def test_since_bounds_the_search_and_the_report_says_how_far_it_reached(past):
    past.save().put("t", size="large").save().save().save()

    assert command(past, "--since", "2025-01-04T00:00:00+0000").returncode == 3
    result = command(past, "--since", "2025-01-05T00:00:00+0000")
    assert (result.returncode, "cannot see an earlier loss" in " ".join(result.stdout.split())) == (0, True)


@pytest.mark.parametrize("name", ["{}.tfstate", "v{}.json", "terraform.tfstate.{}"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-40], "cut short"),
        (lambda data: data[:9], "damaged"),
        (lambda data: b"", "empty"),
        (lambda data: data.replace(b'"serial"', b'"cereal"'), "damaged"),
        (lambda data: data.replace(b'"instances"', b'"inst\x80nces"'), "damaged"),
    ],
)
def test_a_damaged_newest_version_does_not_let_an_older_one_stand_for_it(past, name, damage, cause):
    past.save().put("t", size="large").save()
    past.path(3).write_bytes(damage(past.path(3).read_bytes()))
    for number in (1, 2, 3):
        past.path(number).rename(past.path(number).with_name(name.format(number)))
    with pytest.raises(TfmendError, match=cause):
        audit(past)


def test_unreadable_versions_are_counted_and_the_way_round_them_works(past):
    past.save().save().save().save()
    for number in (1, 2):
        rewrite(past.path(number), past.path(number).read_text()[:-40])

    found = audit(past)
    assert (len(found["unchecked"]), "2.tfstate" in found["unchecked"][0]) == (1, True)
    assert "could not read 2 versions" in found["notes"][0]
    assert command(past, *found["notes"][0].removesuffix(".").split()[-2:]).returncode == 0


@pytest.mark.parametrize("name", ["1.tfstate", "copy"])
def test_a_file_that_cannot_be_opened_is_an_unreadable_version(past, monkeypatch, name):
    past.save().put("t", size="large").save().path(1).rename(past.path(1).with_name(name))
    state, real_open = past.path(3), Path.open

    def refuse(path, *args, **kwargs):  # File modes would not stop root.
        if path.name == name:
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_open(path, *args, **kwargs)

    monkeypatch.setattr(Path, "open", refuse)
    found = audit(past, state=str(state))
    assert (found["replace"], name in found["unchecked"][0], "Permission denied" in str(found)) == ([D], True, True)


def test_since_says_when_the_versions_have_no_times(past, monkeypatch):
    monkeypatch.setattr("tfmend.history.backends.local._written", lambda path: None)
    found = audit(past.put("t", size="large").save(), since=datetime.now(UTC))
    assert (found["replace"], "--since left none out" in found["notes"][0]) == ([D], True)


@pytest.mark.parametrize("history", ["backend", "states"])
def test_the_files_of_a_terragrunt_unit_are_not_its_whole_configuration(past, history):
    (past.save().configure(block("t")).folder / "terragrunt.hcl").write_text('terraform { source = "../api" }')
    result = tfmend("audit", "--history", history, cwd=past.folder)
    assert (result.returncode, "terragrunt init" in result.stderr) == (1, True)


def test_a_workspace_with_no_state_is_no_all_clear(past):
    (past.folder / "empty.json").write_text('{"version": 4, "serial": 1, "lineage": "new", "resources": []}')
    with pytest.raises(TfmendError, match="nothing has been applied"):
        audit(past, state=str(past.folder / "empty.json"))


def test_a_date_in_the_future_is_refused(past):
    assert command(past, "--since", "2999-01-01").returncode == 2


def test_a_version_that_a_tool_has_rewritten_keeps_its_place(past):
    past.put("t", size="large").save().save()
    past.path(2).write_text(json.dumps(json.loads(past.path(2).read_text()), sort_keys=True), encoding="utf-16")
    (found,) = audit(past)["replacements"]
    assert (found["verdict"], found["history"]["changed"]["serial"]) == ("lost", 2)


def test_one_version_is_no_history(past):
    past.save().path(1).unlink()
    assert "no older version" in audit(past)["unchecked"][0]


def test_where_versions_are_missing_the_order_is_unseen_and_only_strict_minds(past):
    found = audit(past.put("t", size="large").put("d", id=new_id()).save(5))
    unseen = [{"from_serial": 1, "to_serial": 6, "addresses": [D]}]
    assert (found["retry_is_safe"], found["coverage"]) == (True, {"from_serial": 0, "unseen": unseen})
    assert (command(past).returncode, command(past, "--strict").returncode) == (0, 1)
    assert (accept(past, D).returncode, command(past, "--strict").returncode) == (0, 0)


def test_what_expired_versions_hid_is_unseen(past):
    past.save().save().path(1).unlink()
    unseen = [{"from_serial": None, "to_serial": 2, "addresses": [D]}]
    assert audit(past)["coverage"] == {"from_serial": 2, "unseen": unseen}


def test_duplicates_and_other_files_are_skipped(past):
    past.put("t", size="large").save().save(0).save(0)
    (past.folder / "states" / "state.tflock").write_text('{"ID": "1"}')
    (past.folder / "states" / "README").write_text("")
    found = audit(past)
    assert (verdicts(found), found["history"]["versions"], len(found["notes"])) == ({D: "lost"}, 2, 1)


def test_a_new_lineage_is_no_change(past):
    past.lineage = "two"
    found = audit(past.put("t", id=new_id()).save().save())
    assert (found["retry_is_safe"], "another lineage" in found["notes"][-1]) == (True, True)


@pytest.mark.parametrize(("step", "expected"), [(0, {}), (1, {D: "unknown"})])
def test_a_pushed_rollback_is_no_loss(past, step, expected):
    found = audit(past.put("t", size="large").save().put("t", size="small").save(step))
    assert (verdicts(found), "push" in found["notes"][1]) == (expected, True)


def test_a_root_with_no_rule_fetches_nothing(tmp_path):
    (tmp_path / "main.tf").write_text(block("t") + 'terraform {\n  backend "consul" {}\n}\n')
    assert tfmend("audit", tmp_path).returncode == 0


def test_a_module_that_is_not_installed_is_no_all_clear(past):
    past.save().configure('module "m" { source = "acme/m/cloud" }')
    for path in map(past.path, (1, 2)):
        path.write_text(path.read_text().replace('"mode"', '"module": "module.m", "mode"'))
    assert "could not be read" in audit(past)["unchecked"][0]


@pytest.mark.parametrize("name", [("audit",), ("ci", "--history", "backend")])
def test_many_roots_on_the_local_backend(tmp_path, name):
    for root, size in (("a", "small"), ("b", "large")):
        past = started(tmp_path / root).put("t", size=size).save(3)
        past.path(1).rename(past.folder / "terraform.tfstate.backup")
        past.path(2).rename(past.folder / "terraform.tfstate")
    Versions(tmp_path / "c").configure(block("t"))

    result = tfmend(*name, "--recursive", cwd=tmp_path)
    assert (result.returncode, "must act in 1 of 3 roots: b." in result.stdout) == (3, True)


def test_many_roots_name_those_whose_history_falls_short(tmp_path):
    for root, oldest in (("short", 2), ("whole", 1)):
        past = started(tmp_path / root).save().save()
        past.path(oldest).rename(past.folder / "terraform.tfstate.backup")
        past.path(oldest + 1).rename(past.folder / "terraform.tfstate")

    result = tfmend("audit", "--recursive", cwd=tmp_path)
    assert (result.returncode, "creation in 1 of 2 roots: short." in result.stdout) == (0, True)


def test_a_shown_state_and_no_versions_is_no_all_clear(story):
    folder = story.resource("cloud_vm.t").resource(D, triggers="cloud_vm.t").write()
    (folder / "states").mkdir()
    found = report(folder, state="state.json", logs=(), history=str(folder / "states"), plan="plan.json")
    assert "no older version" in found["unchecked"][0]


def test_a_version_from_before_since_need_not_be_readable(past):
    past.save().save().path(1).write_text('{"serial": 1, "lineage": "one", "encrypted_data": "AA"}')
    assert (command(past).returncode, command(past, "--since", "2025-01-04T00:00:00+0000").returncode) == (1, 0)


def test_a_loss_is_followed_when_twins_with_one_id_are_renamed(tmp_path):
    past = Versions(tmp_path).configure(block("t"), block("d", "cloud_vm.t"))
    twin = new_id()
    past.put("t").put("d[0]", ["t"], id=twin).put("d[1]", ["t"], id=twin).save().put("t", size="large").save()
    for key in (0, 1):
        past.put(f"e[{key}]", ["t"], **past.objects.pop(f"d[{key}]"))
    past.configure(block("t"), block("e", "cloud_vm.t")).save()
    assert verdicts(audit(past)) == {"cloud_vm.e[0]": "lost", "cloud_vm.e[1]": "lost"}

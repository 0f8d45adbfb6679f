"""A folder that the released format 1 wrote is read in place, and moved only by a write."""

import json
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from tests.support import ROOT, report, verdicts
from tfmend.system.store import Store
from tfmend.system.store_writer import writing

OWED = {'terraform_data.worker["b"]': "lost", 'terraform_data.worker["c"]': "lost"}


class Killed(BaseException):
    pass


def format_1(tmp_path):
    folder = Path(shutil.copytree(ROOT / "fixtures/stores/format-1", tmp_path / "infra"))
    (folder / "store").rename(folder / ".tfmend")
    return folder


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def migrate(folder, lineage=None):
    with writing(Store(folder, "default")) as writer:
        return writer.records(lineage or json.loads((folder / "terraform.tfstate").read_bytes())["lineage"])


def test_reading_changes_nothing(tmp_path):
    folder = format_1(tmp_path)
    before = files(folder)

    assert (verdicts(report(folder)), files(folder)) == (OWED, before)


def test_the_first_write_moves_it_whole(tmp_path):
    folder = format_1(tmp_path)

    ledger = migrate(folder)

    assert (len(ledger.runs()), ledger.record().format_version, verdicts(report(folder))) == (2, 2, OWED)
    assert not (folder / ".tfmend/default").exists()


def test_a_write_for_another_state_leaves_it_alone(tmp_path):
    folder = format_1(tmp_path)

    assert (migrate(folder, "another").runs(), verdicts(report(folder))) == ([], OWED)


def test_a_kill_at_any_step_loses_nothing(tmp_path):
    for allowed in count():
        folder, steps = format_1(tmp_path / str(allowed)), count()

        def dying(real, allowed=allowed, steps=steps):
            def step(*args):
                if next(steps) == allowed:
                    raise Killed
                return real(*args)

            return step

        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            for name in ("rename", "replace"):
                patch.setattr(Path, name, dying(getattr(Path, name)))
            migrate(folder)
            break
        assert verdicts(report(folder)) == OWED
        assert (len(migrate(folder).runs()), verdicts(report(folder))) == (2, OWED)
    assert allowed > 4

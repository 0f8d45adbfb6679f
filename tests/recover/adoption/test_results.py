import json
import re

import pytest

from tests.support import require, run
from tfmend.read.address import parse_address, quote
from tfmend.recover.adoption.results import Caution, Conclusion, Import, Result, adoption_code

HOSTILE = ['"\n}\nresource "terraform_data" "extra" {\n#', '${file("x")}', "%{ if true }", "$${a}", "back\\", "é\t"]


def found(name="main", id_="vpc-1", result=Result.FOUND, cautions=()):
    address = parse_address(f"aws_vpc.{name}")
    return Conclusion(address, result, Import(address, id_), (id_,), cautions=cautions)


def test_the_code_changes_with_the_list():
    lists = [
        [found()],
        [found(name="other")],
        [found(id_="vpc-2")],
        [found(result=Result.ALREADY_EXISTS)],
        [found(cautions=(Caution.SKIPS_A_PROVISIONER,))],
        [found(), found("other", "vpc-2")],
        [found(id_="vpc-2"), found("other", "vpc-1")],
    ]

    codes = set(map(adoption_code, lists))

    assert len(codes) == len(lists)
    assert all(re.fullmatch("[0-9a-f]{12}", code) for code in codes)


def test_the_code_ignores_the_order_and_what_needs_no_yes():
    asked, proven = [found(), found("other", "vpc-2")], found("proven", "vpc-3", Result.CREATED_BY_THE_RUN)

    assert adoption_code([proven, *reversed(asked)]) == adoption_code(asked)
    assert adoption_code([proven]) == ""


@pytest.mark.parametrize("caution", Caution)
def test_a_caution_makes_even_a_proven_object_need_a_yes(caution):
    assert found(result=Result.CREATED_BY_THE_RUN, cautions=(caution,)).needs_a_yes


@pytest.mark.parametrize("result", Result)
def test_without_an_import_only_an_absent_object_lets_the_recovery_go_on(result):
    conclusion = Conclusion(parse_address("aws_vpc.main"), result)

    assert conclusion.stops_the_recovery == (result is not Result.NOT_THERE)


def test_the_values_of_an_identity_stay_text():
    block = Import(parse_address("aws_vpc.main"), {"name": '${a}"\n', "port": 80, "shared": True, "region": None})

    assert str(block).splitlines()[2] == r'  identity = { name = "$${a}\"\n", port = 80, shared = true }'


def test_the_engine_reads_hostile_keys_and_ids_as_text(tmp_path):
    engine = require("terraform")
    blocks = [Import(parse_address(f"terraform_data.each[{quote(text)}]"), text) for text in HOSTILE]
    (tmp_path / "keys.json").write_text(json.dumps(HOSTILE))
    resource = 'resource "terraform_data" "each" { for_each = toset(jsondecode(file("keys.json"))) }'
    (tmp_path / "main.tf").write_text("\n".join([resource, *map(str, blocks), ""]), encoding="utf-8")

    planned = run(engine, "plan", "-out=tfplan", cwd=tmp_path)

    assert planned.returncode == 0, planned.stderr
    changes = json.loads(run(engine, "show", "-json", "tfplan", cwd=tmp_path).stdout)["resource_changes"]
    assert {each["index"]: each["change"]["importing"]["id"] for each in changes} == {text: text for text in HOSTILE}

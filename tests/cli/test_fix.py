"""Where `check --fix` writes tripwires, and where it must not. tests/e2e/test_tripwires.py runs them."""

import pytest

from tests.check.support import FIRST, block, brief, call, findings, write
from tests.support import tfmend

FILE = "tfmend_tripwires.tf"
TRIGGERS = block("t") + block("u")
EXPOSED = TRIGGERS + block("d", watches="terraform_data.t", lifecycle=FIRST)
HEIR = TRIGGERS + block("d", watches="terraform_data.t") + 'output "id" { value = terraform_data.d.id }\n'
USER = block("user", "input = module.m.id", lifecycle=FIRST)


def fix(folder, files=(), *flags):
    result = tfmend("check", "--fix", *flags, cwd=write(folder, files or {}))
    return " ".join(result.stderr.split())


def wired(folder):
    return sorted(path.parent.relative_to(folder).as_posix() for path in folder.rglob("tfmend_tripwires.*"))


def test_the_diff_is_what_fix_writes_and_a_second_run_changes_nothing(tmp_path):
    diff = tfmend("check", "--diff", cwd=write(tmp_path, EXPOSED))
    assert (diff.returncode, wired(tmp_path)) == (0, [])

    assert "run `tfmend audit` once first" in fix(tmp_path)
    assert [line[1:] for line in diff.stdout.splitlines()[3:]] == (tmp_path / FILE).read_text().splitlines()
    assert (findings(tmp_path), fix(tmp_path)) == ([], "tfmend: No file of tripwires needs a change.")


@pytest.mark.parametrize(
    ("edited", "stays"),
    [
        (EXPOSED.replace("[terraform_data.t]", "[terraform_data.t, terraform_data.u]"), True),
        (TRIGGERS + block("d", "count = 2", watches="terraform_data.t", lifecycle=FIRST), True),
        (EXPOSED + block("e", watches="terraform_data.t", lifecycle=FIRST), True),
        (EXPOSED.replace(FIRST, ""), False),
        (EXPOSED.replace(FIRST, FIRST + " # tfmend:ignore exposed"), False),
        (TRIGGERS, False),
    ],
)
def test_a_file_that_no_longer_fits_is_an_error_until_it_is_written_again(tmp_path, edited, stays):
    fix(tmp_path, EXPOSED)
    assert brief(findings(tmp_path, edited))[0] == "error outdated-tripwires"
    fix(tmp_path)
    assert (findings(tmp_path), (tmp_path / FILE).exists()) == ([], stays)


def test_line_endings_and_a_new_argument_leave_it_fit(tmp_path):
    fix(tmp_path, EXPOSED)
    (tmp_path / FILE).write_bytes((tmp_path / FILE).read_bytes().replace(b"\n", b"\r\n"))
    assert "needs a change" in fix(tmp_path)
    assert findings(tmp_path, EXPOSED.replace('"d" {', '"d" {\nname = 1')) == []


@pytest.mark.parametrize(
    ("files", "is_written"),
    [
        ({".terraform-version": "1.4.7"}, False),
        *(
            ({"v.tf": f'terraform {{ required_version = "{constraint}" }}'}, is_written)
            for is_written, constraints in (
                (False, ("~> 1.4.0", ">= 1.2, < 1.5", "1.3.9", "<= 1.4.7", "~> 0.15")),
                (True, ("~> 1.4", ">= 1.2, < 1.5.1", "!= 1.4.0", "~> 1.5.0", "< 2")),
            )
            for constraint in constraints
        ),
    ],
)
def test_an_old_engine_gets_no_file(tmp_path, files, is_written):
    said = fix(tmp_path, {"main.tf": EXPOSED} | files)
    assert (wired(tmp_path) == ["."], "gets no tripwire" not in said) == (is_written, is_written)


def test_an_installed_module_is_left_alone(tmp_path):
    files = {
        "main.tf": call("far", source="acme/far/cloud"),
        ".terraform/modules/modules.json": {"Modules": [{"Key": "far", "Dir": ".terraform/modules/far"}]},
        ".terraform/modules/far/main.tf": EXPOSED + call("inner"),
        ".terraform/modules/far/inner/main.tf": EXPOSED,
    }
    fix(tmp_path, files)
    assert wired(tmp_path) == []
    assert ["module is installed" in each["fix"] for each in findings(tmp_path)] == [True, True]


def test_no_caller_is_made_to_create_first(tmp_path):
    files = {"m/main.tf": HEIR, "a/main.tf": call("m", source="../m") + USER, "b/main.tf": call("m", source="../m")}
    assert "would force that on others" in fix(tmp_path, files, "--recursive")
    assert "would force that on others" in fix(tmp_path / "a")
    assert wired(tmp_path) == []

    fix(tmp_path, {"b/main.tf": files["a/main.tf"]}, "--recursive")
    assert wired(tmp_path) == ["m"] and findings(tmp_path / "a") == []


def test_a_block_that_only_opentofu_reads_gets_a_file_of_that_kind(tmp_path):
    fix(tmp_path, {"main.tofu": EXPOSED})
    assert (tmp_path / "tfmend_tripwires.tofu").exists() and findings(tmp_path) == []


def test_a_block_of_the_users_in_that_file_is_not_overwritten(tmp_path):
    assert "holds blocks that tfmend did not write" in fix(tmp_path, {"main.tf": EXPOSED, FILE: block("mine")})
    assert (tmp_path / FILE).read_text() == block("mine")


def test_a_file_that_tfmend_would_refuse_to_read_is_not_written(tmp_path):
    name = "d" * 10_000_000  # A pair of tripwires repeats the name, which makes it 80 MB.
    assert "would be larger than the limit" in fix(tmp_path, EXPOSED.replace('"d"', f'"{name}"'))
    assert wired(tmp_path) == []


def test_a_module_that_cannot_be_parsed_keeps_its_file(tmp_path):
    fix(tmp_path, EXPOSED)
    fix(tmp_path, EXPOSED + "resource {")
    assert wired(tmp_path) == ["."]


@pytest.mark.parametrize(
    ("type_", "argument", "can_trip"),
    [("aws_iam_role", "name", False), ("aws_iam_role", "name_prefix", True), ("aws_db_instance", "identifier", True)],
)
def test_an_object_that_keeps_its_id_gets_no_tripwire_and_stays_exposed(tmp_path, type_, argument, can_trip):
    said = fix(
        tmp_path, TRIGGERS + block(f"{type_}.d", f'{argument} = "app"', watches="terraform_data.t", lifecycle=FIRST)
    )

    assert ("its id is only its name" in said) is not can_trip
    assert (wired(tmp_path), brief(findings(tmp_path))) == ((["."], []) if can_trip else ([], ["warning exposed"]))

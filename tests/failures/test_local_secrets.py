"""With only a log, the configuration, the variable files and the environment show what is a secret."""

import json
import os

import pytest

from tests.support import report

SENSITIVE = 'variable "v" { sensitive = true }\n'
MASKED, SHOWN = "bad (sensitive) given", "bad plum&custard given"


def message(folder, files):
    for name, text in ({"main.tf": SENSITIVE} | files).items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    (folder / "apply.log").write_text(f"a.b: Creating...\nError: {SHOWN}\n")
    return report(folder, logs=["apply.log"])["failures"][0]["message"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("terraform.tfvars", 'v = "plum&custard"'),
        ("terraform.tfvars", 'a = "x" # "\n/* { */ v = "plum\\u0026custard"'),
        ("terraform.tfvars", 'v = "plum&custard"'.encode("utf-16")),
        ("terraform.tfvars.json", '{"v": "plum\\u0026custard"}'),
        ("a.auto.tfvars", "v = <<-EOT\n  first\n  plum&custard\n  EOT\n"),
        ("a.auto.tfvars.json", '{"v": {"a": ["plum&custard"]}}'),
        ("prod.tfvars", 'a = { b = [1] }\nv = {\n  users = [{ name : "app", "key" = "plum&custard" }]\n}'),
        ("prod.tfvars", 'db_password = "plum&custard"'),
        ("prod.tfvars", 'db = { password = "plum&custard" }'),
        ("prod.tfvars", 'api_keys = { shop = "plum&custard" }'),
        ("damaged.tfvars", '}} a = "\\q\nv = "plum&custard\n{{['),
        ("damaged.tfvars.json", '{"v": "plum&custard", "a'),
        ("main.tf", 'variable "v" {\n  sensitive = true\n  default = { a = "plum&custard" }\n}'),
        ("main.tf", 'variable "v" {\n  default = <<X\nplum&custard\nX\n  ephemeral = true\n}'),
        ("main.tf", 'variable "admin_password" { default = "plum&custard" }'),
        ("v_override.tf", 'variable "v" { default = "plum&custard" }'),
        ("more.tf.json", json.dumps({"variable": {"w": {"sensitive": True, "default": ["plum&custard"]}}})),
    ],
)
def test_a_file_shows_the_secret(tmp_path, name, text):
    assert message(tmp_path, {name: text}) == MASKED


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("terraform.tfvars", 'v = "other"\nname = "plum&custard"'),
        ("terraform.tfvars", '# v = "plum&custard"'),
        ("terraform.tfvars", 'http_tokens = "plum&custard"'),
        ("main.tf", 'variable "v" {\n  sensitive = false\n  default = "plum&custard"\n}'),
        ("main.tf", 'variable "v" {\n  description = "sensitive = true"\n  default = "plum&custard"\n}'),
        ("main.tf", 'variable "v" {\n  sensitive = true\n  default = ""\n  validation { a = "plum&custard" }\n}'),
    ],
)
def test_other_values_are_shown(tmp_path, name, text):
    assert message(tmp_path, {name: text}) == SHOWN


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("TF_VAR_v", "plum&custard", MASKED),
        ("TF_VAR_v", '{ a = ["plum&custard"] }', MASKED),
        ("TF_VAR_db_pass", "plum&custard", MASKED),
        ("TF_CLI_ARGS_apply", "-input=false -var 'v=plum&custard'", MASKED),
        ("CLOUD_CLIENT_SECRET", "plum&custard", MASKED),
        ("SLACK_WEBHOOK_URL", "plum&custard", MASKED),
        ("AWS_REGION", "plum&custard", SHOWN),
        ("TF_CLI_ARGS", "'", SHOWN),
    ],
)
def test_the_environment(tmp_path, monkeypatch, name, value, shown):
    monkeypatch.setenv(name, value)
    assert message(tmp_path, {}) == shown


def test_files_that_cannot_be_read_are_passed_over(tmp_path):
    (tmp_path / "folder.tfvars").mkdir()
    (tmp_path / "loop.tfvars").symlink_to("loop.tfvars")
    os.mkfifo(tmp_path / "pipe.tfvars")
    files = {"binary.tfvars": bytes(range(256)), "deep.tfvars.json": "[" * 100_000, "a.tfvars": 'v = "plum&custard"'}
    assert message(tmp_path, files) == MASKED

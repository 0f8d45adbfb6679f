import sys

import pytest

from tests.history.backends.fakes import SECRET, initialised, refusal
from tfmend.history.backends.choose import backend_source


@pytest.mark.parametrize("text", ["", 'terraform {\n  backend "local" {}\n}', '# backend "s3" {}', "terraform {"])
def test_a_root_with_no_remote_backend_has_no_source(tmp_path, text):
    (tmp_path / "main.tf").write_text(text)
    assert backend_source(tmp_path, "default") is None


def test_the_local_backend_has_no_source(tmp_path):
    assert initialised(tmp_path, "local", {"path": "other.tfstate"}) is None


@pytest.mark.parametrize("block", ['backend "s3" {}', "cloud {}"])
def test_a_fresh_checkout_is_not_taken_for_a_local_state(tmp_path, block):
    (tmp_path / "main.tf").write_text(f'terraform {{\n  required_version = ">= 1"\n  {block}\n}}\n')
    assert "not initialised" in refusal(backend_source, tmp_path, "default")


@pytest.mark.parametrize("backend", ["consul", "pg", "kubernetes", "http"])
def test_a_backend_with_no_history_points_to_a_folder(tmp_path, backend):
    said = refusal(initialised, tmp_path, backend, {"address": f"https://me:{SECRET}@127.0.0.1/state"})
    assert f"The {backend} backend" in said and "--history PATH" in said


def test_the_settings_are_under_tf_data_dir(tmp_path, monkeypatch):
    initialised(tmp_path, "gcs", {"bucket": "b"})
    (tmp_path / ".terraform").rename(tmp_path / "data")
    monkeypatch.setenv("TF_DATA_DIR", "data")
    assert backend_source(tmp_path, "default").name == "gs://b/default.tfstate"


@pytest.mark.parametrize("text", ["", f'{{"backend": "{SECRET}"}}', f'{{"backend": {{"config": {SECRET}'])
def test_damaged_settings_are_not_quoted(tmp_path, text):
    (tmp_path / ".terraform").mkdir()
    (tmp_path / ".terraform" / "terraform.tfstate").write_text(text)
    assert "init -reconfigure" in refusal(backend_source, tmp_path, "default")


def test_a_missing_setting_is_named(tmp_path):
    assert "TF_HTTP_ADDRESS" in refusal(initialised, tmp_path, "http", {"address": None})


@pytest.mark.parametrize(
    ("backend", "extra", "sdk"), [("s3", "s3", "boto3"), ("gcs", "gcs", "google.auth"), ("azurerm", "azure", "azure")]
)
def test_a_missing_sdk_gives_the_install_line(tmp_path, monkeypatch, backend, extra, sdk):
    monkeypatch.delitem(sys.modules, f"tfmend.history.backends.{extra}", raising=False)
    monkeypatch.setitem(sys.modules, sdk, None)
    assert f"pip install '.[{extra}]'" in refusal(initialised, tmp_path, backend, {})

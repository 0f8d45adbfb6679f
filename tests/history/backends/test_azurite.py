"""The Azure source on Microsoft's own emulator, which has snapshots and checks signatures."""

import os
import re
import subprocess
from base64 import b64encode
from datetime import UTC, datetime, timedelta

import pytest
from azure.storage.blob import ContainerClient, generate_container_sas

from tests.history.backends.fakes import initialised, refusal, serials, state
from tests.support import require
from tfmend.history.backends import azure

KEY = b64encode(b"made-up").decode()
SETTINGS = {"storage_account_name": "acct", "container_name": "states", "key": "app.tfstate", "snapshot": True}


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    flags = ("--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--loose", "--silent")
    argv = (require("azurite-blob"), *flags, "--blobHost", "127.0.0.1", "--blobPort", "0")
    env, folder = os.environ | {"AZURITE_ACCOUNTS": f"acct:{KEY}"}, tmp_path_factory.mktemp("azurite")
    with subprocess.Popen(argv, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(
                found[0] for line in server.stdout if (found := re.search(r"http://127\.0\.0\.1:[1-9]\d*", line))
            )
        finally:
            server.kill()


def test_it_reads_the_snapshots_that_the_backend_takes_before_each_write(endpoint, tmp_path, monkeypatch):
    monkeypatch.setitem(azure.CLOUDS, "public", azure.Cloud(endpoint + "/{}", "", ""))
    container = ContainerClient(f"{endpoint}/acct", "states", {"account_name": "acct", "account_key": KEY})
    container.create_container()
    container.upload_blob("app.tfstateenv:staging", state(9))
    blob = container.upload_blob("app.tfstate", state(1))
    for serial in (2, 3):
        blob.create_snapshot()
        blob.upload_blob(state(serial), overwrite=True)
    until = datetime.now(UTC) + timedelta(hours=1)
    sas = generate_container_sas("acct", "states", KEY, permission="rl", expiry=until)

    assert serials(initialised(tmp_path, "azurerm", SETTINGS | {"access_key": KEY})) == [3, 2, 1]
    # Azurite takes no container's SAS for a snapshot.
    with_a_sas = initialised(tmp_path, "azurerm", SETTINGS | {"sas_token": sas})
    assert with_a_sas.read(next(with_a_sas.versions())) == state(3)
    wrong = initialised(tmp_path, "azurerm", SETTINGS | {"access_key": b64encode(b"wrong").decode()})
    assert "denied" in refusal(serials, wrong)

import os
import socket
import ssl
import time

import pytest
import trustme

from tests.history.backends.fakes import Server

_CLOUD_SETTINGS = ("AWS_", "GOOGLE_", "CLOUDSDK_", "STORAGE_", "ARM_", "AZURE", "ACTIONS_", "XDG_", "TERRAFORM_")


@pytest.fixture(autouse=True)
def _no_cloud(monkeypatch, tmp_path):
    """No test sees the caller's credentials, or reaches past this machine."""
    for name in list(os.environ):
        if name.startswith(_CLOUD_SETTINGS) or name.upper().endswith(("_PROXY", "_CA_BUNDLE")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    resolve, strays = socket.getaddrinfo, []

    def only_loopback(host, *args, **options):
        if host != "127.0.0.1":
            strays.append(host)
            raise socket.gaierror(host)
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    yield
    assert not strays


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses between retries, noted and not taken."""
    noted = []
    monkeypatch.setattr(time, "sleep", noted.append)
    return noted


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture
def serve(authority, monkeypatch, tmp_path):
    servers = []

    def start(answer, tls=False):
        context = None
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            authority.cert_pem.write_to_path(tmp_path / "ca.pem")
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        servers.append(Server(answer, context))
        return servers[-1]

    yield start
    for each in servers:
        each.close()


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr("tfmend.history.backends.remote.MAX_FILE_BYTES", 2000)

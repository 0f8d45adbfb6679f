"""State versions in HCP Terraform and Terraform Enterprise, for a `cloud` block or the remote backend."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urljoin

from tfmend.errors import TfmendError
from tfmend.history.backends import remote, web
from tfmend.history.backends.source import Version, unreadable
from tfmend.read.config.parsing import constant
from tfmend.read.config.scanner import Assignment, outline, statements
from tfmend.system.engine import Engine
from tfmend.text import decode

_PERMISSION = 'the workspace permission "Read state versions"'


class HcpVersions:
    def __init__(self, settings: remote.Settings, workspace: str) -> None:
        is_cloud = settings.backend == "cloud"
        self._settings = settings
        host_variables = ["TF_CLOUD_HOSTNAME"] if is_cloud else []
        organization_variables = ["TF_CLOUD_ORGANIZATION"] if is_cloud else []
        self._host = settings.text("hostname", *host_variables) or "app.terraform.io"
        self._organization = settings.required("organization", *organization_variables)
        workspaces = settings.block("workspaces")
        self._workspace = workspaces.text("name") or workspaces.text("prefix") + workspace
        self.name = f"{self._host}/{self._organization}/{self._workspace}"
        variable = "TF_TOKEN_" + self._host.replace("-", "__").replace(".", "_")
        self._sign_in = f"Run `terraform login {self._host}`, or set {variable}."

    def versions(self) -> Iterator[Version]:
        with remote.explained(self.name, lambda _: None):
            # The host says where its API is, since other servers of this protocol use other paths.
            discovery = f"https://{self._host}/.well-known/terraform.json"
            api = urljoin(discovery, self._document(discovery)["tfe.v2"]).rstrip("/")
            if web.origin(api) != web.origin(discovery):
                raise remote.redirected(self.name)
            query = {"filter[organization][name]": self._organization, "filter[workspace][name]": self._workspace}
            number, is_empty, pages = 1, True, remote.Paging(self.name)
            while number:
                pages.goes_to(number)
                paging = {"page[size]": 100, "page[number]": number}
                page = self._document(f"{api}/state-versions?{urlencode(query | paging)}", api)
                for each in page["data"]:
                    if (attributes := each["attributes"]).get("status") in ("finalized", None):
                        is_empty = False
                        url = attributes.get("hosted-state-download-url")
                        written = datetime.fromisoformat(attributes["created-at"]).timestamp()
                        yield Version(each["id"], written, urljoin(discovery, url) if url else "")
                number = page["meta"]["pagination"]["next-page"]
        if is_empty:
            raise remote.missing(self.name, "state")

    def read(self, version: Version) -> bytes:
        if not version.locator:  # a token that may read only outputs is given no URL
            raise remote.denied(self.name, _PERMISSION)
        status, body = self._client.get(version.locator, version)
        if status in (401, 403, 404, 410):
            next_step = f"Run this again, in case its link expired, with a token that has {_PERMISSION}."
            raise unreadable(self.name, version, f"its download was refused (HTTP {status})", next_step)
        if status != 200:
            raise remote.refused(self.name, status)
        return body

    @cached_property
    def _client(self) -> web.Client:
        host = _normal(self._host)
        token = self._settings.text("token") or _environment_token(host) or _stored_token(host, self._settings.folder)
        if not token:
            raise remote.no_credentials(self.name, self._sign_in)
        return web.Client(self.name, f"https://{self._host}", f"Bearer {token.strip()}")

    def _has_workspace(self, api: str) -> bool:
        return self._client.get(f"{api}/organizations/{self._organization}/workspaces/{self._workspace}")[0] == 200

    def _document(self, url: str, api: str = "") -> Any:
        status, body = self._client.get(url)
        match status:
            case 200:
                return json.loads(body)
            case 401:
                raise remote.bad_credentials(self.name, self._sign_in)
            case 403:
                raise remote.denied(self.name, _PERMISSION)
            case 404 | 405 if api and self._has_workspace(api):  # as on Terrakube
                problem = "the workspace is there, but this server gives no list of its state's versions"
                step = f"If it keeps one, use a token that has {_PERMISSION}. Otherwise {remote.BY_FOLDER}."
                raise TfmendError(self.name, problem, step)
            case 404:
                problem = "the workspace does not exist, or permission was denied"
                raise TfmendError(self.name, problem, f"Check the names, and that the token has {_PERMISSION}.")
        raise remote.refused(self.name, status)


def _normal(host: str) -> str:
    with suppress(UnicodeError):
        host = host.encode("idna").decode()
    return host.lower().removesuffix(":443")


def _environment_token(host: str) -> str:
    for name, value in os.environ.items():
        if name.startswith("TF_TOKEN_") and _normal(name[9:].replace("__", "-").replace("_", ".")) == host:
            return value
    return ""


def _stored_token(host: str, folder: Path) -> str:
    """The host's token, from the CLI's configuration or else from the credentials helper that it names."""
    files, folders = _cli_places()
    tokens: dict[str, str] = {}
    helpers: dict[str, list[str]] = {}
    for path in files:
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # the engines only warn too
            config = _cli_config(decode(path.read_bytes()))
            tokens |= {_normal(name): each["token"] for name, each in config.get("credentials", {}).items()}
            helpers |= {name: each.get("args", []) for name, each in config.get("credentials_helper", {}).items()}
    if host in tokens:
        return tokens[host]
    for name, args in helpers.items():
        for program in (path for each in folders for path in _helper_programs(each / "plugins", name)):
            try:
                return str(json.loads(Engine(str(program), folder).capture(*args, "get", host)).get("token", ""))
            except (TfmendError, ValueError):  # its arguments may hold a secret
                raise TfmendError(str(program), "the credentials helper failed", "Run `init` to see why.") from None
    return ""


def _helper_programs(plugins: Path, name: str) -> list[Path]:
    pattern = re.compile(rf"terraform-credentials-{re.escape(name)}(_v.+)?(\.exe)?")
    return sorted((each for each in plugins.glob("terraform-*") if pattern.fullmatch(each.name)), reverse=True)


def _cli_places() -> tuple[list[Path], list[Path]]:
    """The CLI's files, of which a later one wins, and its folders."""
    if os.name == "nt":
        home = Path(os.environ.get("APPDATA", ""))
        files, folders = [home / "terraform.rc", home / "tofu.rc"], [home / "terraform.d"]
    else:
        home = Path.home()
        xdg = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "opentofu")
        files, folders = [xdg / "tofurc", home / ".terraformrc", home / ".tofurc"], [xdg, home / ".terraform.d"]
    if named := os.environ.get("TF_CLI_CONFIG_FILE") or os.environ.get("TERRAFORM_CONFIG"):
        return [Path(named)], folders
    files += [path for each in folders for path in sorted((*each.glob("*.tfrc"), *each.glob("*.tfrc.json")))]
    return files, folders


def _cli_config(text: str) -> Any:
    """The CLI's configuration, in the shape of its JSON syntax."""
    if text.lstrip().startswith("{"):
        return json.loads(text)
    config: dict[str, dict[str, Any]] = {"credentials": {}, "credentials_helper": {}}
    for block in outline(text):
        if block.labels[0] in config:
            arguments = (each for each in statements(block.text[1:-1]) if isinstance(each, Assignment))
            values = {each.name: constant(each.source) for each in arguments}
            config[block.labels[0]][block.labels[1]] = values
    return config

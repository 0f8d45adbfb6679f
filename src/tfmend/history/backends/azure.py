"""Blob versions and snapshots in Azure Storage."""

import json
import logging
import os
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from hashlib import sha256
from itertools import groupby, takewhile, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from azure import identity
from azure.core import exceptions
from azure.core.credentials import AzureSasCredential, TokenCredential
from azure.core.pipeline.transport import RequestsTransport
from azure.storage.blob import BlobProperties, ContainerClient, CustomerProvidedEncryptionKey

from tfmend.errors import TfmendError
from tfmend.history.backends import remote, web
from tfmend.history.backends.source import Version, unreadable

# Without a handler, the SDK's warnings would reach stderr, and they quote the server's answers.
logging.getLogger("azure").addHandler(logging.NullHandler())


class Cloud(NamedTuple):
    """The endpoints of one Azure cloud. In `blobs`, {} stands for the storage account's name."""

    blobs: str
    management: str
    authority: str
    audience: str = "api://AzureADTokenExchange"


CLOUDS = {
    "public": Cloud("https://{}.blob.core.windows.net", "https://management.azure.com", "login.microsoftonline.com"),
    "usgovernment": Cloud(
        "https://{}.blob.core.usgovcloudapi.net",
        "https://management.usgovcloudapi.net",
        "login.microsoftonline.us",
        "api://AzureADTokenExchangeUSGov",
    ),
    "china": Cloud(
        "https://{}.blob.core.chinacloudapi.cn",
        "https://management.chinacloudapi.cn",
        "login.chinacloudapi.cn",
        "api://AzureADTokenExchangeChina",
    ),
}
_OTHER_NAMES = {
    **dict.fromkeys(("", "global", "canary"), "public"),
    **dict.fromkeys(("usgovernmentl4", "usgovernmentl5", "dod"), "usgovernment"),
}
"""The other values that `environment` may have, each with its key in CLOUDS."""
_SIGN_IN = "Run `az login`, or set ARM_ACCESS_KEY, ARM_SAS_TOKEN or the ARM_CLIENT_* variables as for the engine."
_CURRENT = "current"
"""The name given to the live blob where it has no version id, because versioning is off."""


class AzureVersions:
    """The source for the azurerm backend. A version's locator is "snapshot" for a snapshot, and otherwise empty."""

    def __init__(self, settings: remote.Settings, workspace: str) -> None:
        self._settings = settings
        self._account = settings.required("storage_account_name")
        self._key = settings.required("key") + ("" if workspace == "default" else f"env:{workspace}")
        self.name = f"azurerm://{self._account}/{settings.required('container_name')}/{self._key}"
        environment = settings.text("environment", "ARM_ENVIRONMENT").lower()
        cloud = CLOUDS.get(_OTHER_NAMES.get(environment, environment))
        if not cloud or settings.text("metadata_host", "ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST"):
            raise remote.unsupported(self.name, f"`metadata_host`, or an `environment` other than {', '.join(CLOUDS)}")
        self._cloud = cloud

    def versions(self) -> Iterator[Version]:
        with remote.explained(self.name, partial(self._explain, None)):
            # The state's key sorts before the longer keys that begin with it, such as those of other workspaces.
            blobs = sorted(takewhile(lambda blob: blob.name == self._key, self._listed()), key=_copy_id, reverse=True)
        if not blobs:
            raise remote.missing(self.name, "state")
        if _copy_id(blobs[0]) == _CURRENT and not (self._settings.flag("snapshot", "ARM_SNAPSHOT") and blobs[1:]):
            raise remote.versioning_off(self.name, "Turn on blob versioning, or the backend's `snapshot`,")
        # Each lock and unlock makes a copy of the blob, so copies with the same content count as one version. The
        # newest copy is the one to read, since it is the last to be archived.
        groups = [
            list(group) for _, group in groupby(blobs, lambda blob: blob.content_settings.content_md5 or _copy_id(blob))
        ]
        for copies, older in zip_longest(groups, groups[1:]):
            locator = "snapshot" if copies[0].snapshot else ""
            yield Version(_copy_id(copies[0]), _written(copies[-1], older[0] if older else None), locator)

    def read(self, version: Version) -> bytes:
        with remote.explained(self.name, partial(self._explain, version)):
            blob = self._container.get_blob_client(self._key, version.name if version.locator else None)
            options: dict[str, Any] = {}
            if not version.locator and version.name != _CURRENT:
                options["version_id"] = version.name
            if key := self._settings.text("customer_provided_key", "ARM_CUSTOMER_PROVIDED_KEY"):
                options["cpk"] = CustomerProvidedEncryptionKey(key, b64encode(sha256(b64decode(key)).digest()).decode())
            try:
                download = blob.download_blob(**options)
            # The version expired after it was listed.
            except exceptions.ResourceNotFoundError:
                return b""
            return remote.joined_download(self.name, version, download.size, download.chunks())

    def _listed(self) -> Iterator[BlobProperties]:
        pages: Any = self._container.list_blobs(self._key, include=["versions", "snapshots"]).by_page()
        paging = remote.Paging(self.name)
        for page in pages:
            yield from page
            paging.check_not_repeated(pages.continuation_token)

    @cached_property
    def _container(self) -> ContainerClient:
        settings, url = self._settings, self._cloud.blobs.format(self._account)
        credential: Any
        if key := settings.text("access_key", "ARM_ACCESS_KEY"):
            credential = {"account_name": self._account, "account_key": key}
        elif token := settings.text("sas_token", "ARM_SAS_TOKEN"):
            credential = AzureSasCredential(token.lstrip("?"))
        elif settings.flag("use_azuread_auth", "ARM_USE_AZUREAD"):
            credential = self._identity
        else:
            key = self._manage("POST", "/listKeys", "listKeys/action")["keys"][0]["value"]
            credential = {"account_name": self._account, "account_key": key}
            # Here Terraform uses the endpoint that the account reports. OpenTofu does not ask for it, so its users may
            # lack the permission, and then the usual URL stays.
            with suppress(TfmendError):
                url = self._reported_endpoint
        if settings.flag("lookup_blob_endpoint", "ARM_USE_DNS_ZONE_ENDPOINT"):
            url = self._reported_endpoint
        # The session does the retries, since the SDK does not wait on a 429. No redirect is followed, since it would
        # carry a key along.
        transport = RequestsTransport(session=web.Session(), connection_timeout=10, read_timeout=60)
        name = settings.required("container_name")
        return ContainerClient(url, name, credential, transport=transport, retry_total=0, permit_redirects=False)

    @cached_property
    def _identity(self) -> TokenCredential:
        return _identity(self._settings, self._cloud)

    @cached_property
    def _reported_endpoint(self) -> str:
        """The blob endpoint that the storage account itself reports."""
        return str(self._manage("GET", "", "read")["properties"]["primaryEndpoints"]["blob"])

    def _manage(self, method: str, action: str, permission: str) -> Any:
        """Call the Resource Manager API on the storage account. If that is denied, the error names `permission`."""
        subscription = self._settings.text("subscription_id", "ARM_SUBSCRIPTION_ID") or _cli_subscription()
        token = self._identity.get_token(f"{self._cloud.management}/.default").token
        answer = web.Session().request(
            method,
            f"{self._cloud.management}"
            f"/subscriptions/{subscription or self._settings.required('subscription_id', 'ARM_SUBSCRIPTION_ID')}"
            f"/resourceGroups/{self._settings.required('resource_group_name')}"
            f"/providers/Microsoft.Storage/storageAccounts/{self._account}{action}?api-version=2023-05-01",
            headers={"Authorization": f"Bearer {token}"},
            timeout=web.TIMEOUT,
        )
        match answer.status_code:
            case 200:
                return answer.json()
            case 401:
                raise remote.bad_credentials(self.name, _SIGN_IN)
            case 403:
                raise remote.denied(self.name, f"Microsoft.Storage/storageAccounts/{permission}")
            case 404:
                raise remote.missing(self.name, "storage account")
        raise remote.refused(self.name, answer.status_code)

    def _explain(self, version: Version | None, error: Exception) -> TfmendError | None:
        match error:
            case identity.CredentialUnavailableError():
                return remote.no_credentials(self.name, _SIGN_IN)
            case exceptions.ClientAuthenticationError():
                return remote.bad_credentials(self.name, _SIGN_IN)
            case exceptions.ServiceRequestError() | exceptions.ServiceResponseError():
                return web.explain(self.name, error.inner_exception) or remote.unreachable(self.name)
            case exceptions.HttpResponseError():
                return self._refusal(version, error.status_code or 0, getattr(error, "error_code", None) or "")
        return web.explain(self.name, error)

    def _refusal(self, version: Version | None, status: int, code: str) -> TfmendError:
        if code in ("BlobArchived", "BlobBeingRehydrated"):
            next_step = "Rehydrate it to an online tier, then run this again."
            return unreadable(self.name, version, "it is archived", next_step)
        if "CustomerSpecifiedEncryption" in code:
            return remote.wrong_customer_key(self.name, version, "`customer_provided_key` or ARM_CUSTOMER_PROVIDED_KEY")
        if status == 403:
            permission = "the role Storage Blob Data Reader, or a SAS with read and list, from an allowed network"
            return remote.denied(self.name, permission)
        if status == 404:
            return remote.missing(self.name, "container")
        return remote.refused(self.name, status, getattr(code, "value", code))


def _copy_id(blob: BlobProperties) -> str:
    """The id that orders a blob's copies. Snapshot and version ids are both times, and `current` sorts last."""
    return blob.snapshot or blob.version_id or _CURRENT


def _written(oldest_copy: BlobProperties, previous: BlobProperties | None) -> float | None:
    """When one content of the state was written. `previous` is the newest copy of the content before it.

    A blob version has the right time. A snapshot's last-modified time is that of the next apply, whose lock changed the
    blob. But the backend takes a snapshot just before each write, so the previous content's last snapshot dates this
    one.
    """
    if oldest_copy.version_id and not oldest_copy.snapshot:
        return oldest_copy.last_modified.timestamp()
    return datetime.fromisoformat(previous.snapshot).timestamp() if previous and previous.snapshot else None


def _identity(settings: remote.Settings, cloud: Cloud) -> TokenCredential:
    """The credential, sought in the engine's order.

    The SDK's default chain is not used, since it has another order and reads other environment variables.
    """

    def text(name: str) -> str:
        return settings.text(name, f"ARM_{name.upper()}")

    def file(name: str) -> bytes:
        return settings.file(name, f"ARM_{name.upper()}")

    authority = cloud.authority
    tenant, client = text("tenant_id"), text("client_id") or file("client_id_file_path").decode().strip()
    if certificate := b64decode(text("client_certificate")) or file("client_certificate_path"):
        password = text("client_certificate_password") or None
        return identity.CertificateCredential(
            tenant, client, certificate_data=certificate, password=password, authority=authority
        )
    if secret := text("client_secret") or file("client_secret_file_path").decode().strip():
        return identity.ClientSecretCredential(tenant, client, secret, authority=authority)
    if settings.flag("use_aks_workload_identity", "ARM_USE_AKS_WORKLOAD_IDENTITY"):
        return identity.WorkloadIdentityCredential(tenant_id=tenant or None, client_id=client or None)
    if settings.flag("use_oidc", "ARM_USE_OIDC") and (federated := _federated(settings, tenant, client, cloud)):
        return federated
    if settings.flag("use_msi", "ARM_USE_MSI"):
        if text("msi_endpoint"):
            raise remote.unsupported("the azurerm backend", "`msi_endpoint`")
        return identity.ManagedIdentityCredential(client_id=client or None)
    if settings.flag("use_cli", "ARM_USE_CLI", default=True):
        return identity.AzureCliCredential(tenant_id=tenant)
    raise identity.CredentialUnavailableError


def _federated(settings: remote.Settings, tenant: str, client: str, cloud: Cloud) -> TokenCredential | None:
    """A credential for OIDC: from a token, an Azure DevOps service connection, or a URL that issues tokens."""
    token, authority = settings.text("oidc_token", "ARM_OIDC_TOKEN"), cloud.authority
    files = "ARM_OIDC_TOKEN_FILE_PATH", "AZURE_FEDERATED_TOKEN_FILE"
    if token := token or settings.file("oidc_token_file_path", *files).decode().strip():
        return identity.ClientAssertionCredential(tenant, client, lambda: token, authority=authority)
    variables = "ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"
    bearer = settings.text("oidc_request_token", *variables)
    variables = (
        "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
        "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
        "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID",
    )
    opentofu_connection = settings.text("ado_service_connection_id")
    if connection := opentofu_connection or settings.text("ado_pipeline_service_connection_id", *variables):
        return identity.AzurePipelinesCredential(
            tenant_id=tenant,
            client_id=client,
            service_connection_id=connection,
            system_access_token=bearer,
            authority=authority,
        )
    if url := settings.text("oidc_request_url", "ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL"):
        assertion = partial(_job_token, url, bearer, cloud.audience)
        return identity.ClientAssertionCredential(tenant, client, assertion, authority=authority)
    return None


def _job_token(url: str, bearer: str, audience: str) -> str:
    """Fetch the OIDC token of the GitHub Actions job that this runs in."""
    query, headers = {"audience": audience}, {"Authorization": f"Bearer {bearer}"}
    return str(web.Session().get(url, params=query, headers=headers, timeout=web.TIMEOUT).json()["value"])


def _cli_subscription() -> str:
    """The id of the Azure CLI's default subscription. Empty if it has none."""
    profile = Path(os.environ.get("AZURE_CONFIG_DIR") or Path.home() / ".azure", "azureProfile.json")
    with suppress(OSError, ValueError, LookupError):
        return next(
            (entry["id"] for entry in json.loads(profile.read_bytes())["subscriptions"] if entry["isDefault"]), ""
        )
    return ""

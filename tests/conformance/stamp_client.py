"""Discovers a stamp with Microsoft's SDK, signs in, makes a group and prints what it saw as JSON.

usage: stamp_client.py ARM_URL REGION GROUP
The login and the subscription come from the usual AZURE_* variables. HTTPS_PROXY must name the
sandbox's proxy, through which every call goes.
"""

import json
import os
import sys
from urllib.parse import urlsplit

from azure.identity import ClientSecretCredential
from azure.mgmt.resource.resources import ResourceManagementClient
from azure.mgmt.resource.resources.models import ResourceGroup
from msrestazure.azure_active_directory import (  # type: ignore[import-untyped]
    ServicePrincipalCredentials,
)
from msrestazure.azure_cloud import (  # type: ignore[import-untyped]
    get_cloud_from_metadata_endpoint,
)

# What the profile 2020-09-01-hybrid has for resource groups.
HYBRID_VERSION = "2019-10-01"


def main(url: str, region: str, group: str) -> None:
    if urlsplit(os.environ.get("HTTPS_PROXY", "")).hostname != "127.0.0.1":
        sys.exit(
            "HTTPS_PROXY must be on 127.0.0.1, so that no call leaves this machine."
        )
    cloud = get_cloud_from_metadata_endpoint(url)
    login = cloud.endpoints.active_directory.rstrip("/")
    audience = cloud.endpoints.active_directory_resource_id
    is_adfs = login.endswith("/adfs")
    tenant = "adfs" if is_adfs else os.environ["AZURE_TENANT_ID"]
    client_id, secret = os.environ["AZURE_CLIENT_ID"], os.environ["AZURE_CLIENT_SECRET"]

    # ADAL asks with `resource`, and MSAL below with `scope`.
    older = ServicePrincipalCredentials(
        client_id, secret, tenant=tenant, cloud_environment=cloud
    )
    credential = ClientSecretCredential(
        tenant,
        client_id,
        secret,
        authority=login.removesuffix("/adfs"),
        disable_instance_discovery=True,
    )
    groups = ResourceManagementClient(
        credential,
        os.environ["AZURE_SUBSCRIPTION_ID"],
        base_url=cloud.endpoints.resource_manager,
        credential_scopes=[f"{audience}/.default"],
        api_version=HYBRID_VERSION,
    ).resource_groups
    groups.create_or_update(group, ResourceGroup(location=region))
    report = {
        "adfs": is_adfs,
        "groups": [[found.name, found.location] for found in groups.list()],
        "adal": bool(older.token["access_token"]),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Finds a cloud's credentials and endpoint in the environment or a profile, with no connection.

Where obstore is given no credentials, it asks the cloud's metadata service. So they are found here
and passed by name, and without any, no client is made unless the settings allow that service.
"""

import configparser
import os
import re
from pathlib import Path

from whenwhere.base.errors import UserError, impersonal

Config = dict[str, str]
"""A config has obstore's keys. It holds secrets, so it never leaves its process."""
_ADVICE = {
    "s3": "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
    "gs": "Set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`",
    "az": "Set AZURE_STORAGE_CONNECTION_STRING, or AZURE_STORAGE_ACCOUNT_NAME with a key or token",
}
# By obstore's name for each kind of credential, the keys that it needs.
_AZURE_KINDS = {
    "bearer_token": {"token"},
    "access_key": {"account_key"},
    "workload_identity": {"client_id", "tenant_id", "federated_token_file"},
    "client_secret": {"client_id", "tenant_id", "client_secret"},
    "sas_token": {"sas_key"},
}


def find_config(scheme: str, cloud_metadata: bool) -> Config:
    """Returns a cloud's config. Raises if it has no credentials and may not ask for any."""
    place, credentials = {"s3": _amazon, "gs": _google, "az": _azure}[scheme]()
    if not (credentials or cloud_metadata):
        raise UserError(
            impersonal(
                f"There are no credentials for {scheme}://. {_ADVICE[scheme]}. To ask this "
                "machine's metadata service for them, set cloud_metadata = true, or give `init` "
                "--cloud-metadata."
            )
        )
    return place | credentials


def _variable(*names: str) -> str:
    """Returns the first of these environment variables that is not blank."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


def _given(**values: str | None) -> Config:
    return {key: value for key, value in values.items() if value}


def _amazon() -> tuple[Config, Config]:
    """Returns where S3 is, and the credentials of the variables or else of the profile."""
    name = _variable("AWS_PROFILE", "AWS_DEFAULT_PROFILE")
    profile = _amazon_profile(name)
    place = _given(
        region=_variable("AWS_REGION", "AWS_DEFAULT_REGION") or profile.get("region"),
        endpoint=_variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
        or profile.get("endpoint_url"),
    )
    keys = ("access_key_id", "secret_access_key", "session_token")
    if credentials := _given(**{key: _variable(f"AWS_{key.upper()}") for key in keys[:2]}):
        if len(credentials) == 1:
            raise UserError(impersonal("Set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."))
        return place, credentials | _given(session_token=_variable("AWS_SESSION_TOKEN"))
    identity = _given(
        web_identity_token_file=_variable("AWS_WEB_IDENTITY_TOKEN_FILE"),
        role_arn=_variable("AWS_ROLE_ARN"),
    )
    if len(identity) == 2 and not name:
        return place, identity
    credentials = _given(**{key: profile.get(f"aws_{key}") for key in keys})
    if credentials.keys() >= set(keys[:2]) and "role_arn" not in profile:
        return place, credentials
    # Going on would act as someone other than the profile names.
    if name or profile.keys() & {"role_arn", "sso_session", "sso_start_url", "credential_process"}:
        raise UserError(
            impersonal(
                "The AWS profile is missing, or has no keys of its own. For one that signs in or "
                'takes a role, first run: eval "$(aws configure export-credentials --format env)"'
            )
        )
    return place, {}


def _amazon_profile(name: str) -> Config:
    """Returns the keys of a profile, or of the default one, from both of AWS's files."""
    config = _sections(_variable("AWS_CONFIG_FILE") or "~/.aws/config")
    secrets = _sections(_variable("AWS_SHARED_CREDENTIALS_FILE") or "~/.aws/credentials")
    name = name or "default"
    profile = (config.get(f"profile {name}") or config.get(name, {})) | secrets.get(name, {})
    of_s3 = config.get(f"services {profile.get('services')}", profile).get("s3", "")
    return profile | dict(re.findall(r"(endpoint_url)\s*=\s*(\S+)", of_s3))


def _sections(name: str) -> dict[str, Config]:
    """Returns the sections of an INI file, or none if there is no such file."""
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(Path(name).expanduser(), encoding="utf-8-sig")
        return {section: dict(parser[section]) for section in parser.sections()}
    except (configparser.Error, UnicodeError):
        # Its message quotes the line, which may be a secret.
        pass
    raise UserError(impersonal("AWS's file of credentials or its config is not a valid INI file."))


def _google() -> tuple[Config, Config]:
    """Returns where Cloud Storage is, and the credentials of the variables or else of gcloud."""
    folder = Path(_variable("CLOUDSDK_CONFIG") or "~/.config/gcloud").expanduser()
    login = folder / "application_default_credentials.json"
    credentials = _given(
        bearer_token=_variable("GOOGLE_BEARER_TOKEN"),
        service_account=_variable("GOOGLE_SERVICE_ACCOUNT", "GOOGLE_SERVICE_ACCOUNT_PATH"),
        service_account_key=_variable("GOOGLE_SERVICE_ACCOUNT_KEY"),
        application_credentials=_variable("GOOGLE_APPLICATION_CREDENTIALS"),
    )
    if not credentials and login.is_file():
        credentials = {"application_credentials": str(login)}
    return _given(base_url=_variable("GOOGLE_BASE_URL")), credentials


def _azure() -> tuple[Config, Config]:
    """Returns where the account is, and the credentials of the variables or connection string."""
    pairs = (
        part.partition("=") for part in _variable("AZURE_STORAGE_CONNECTION_STRING").split(";")
    )
    stated = {key.strip().lower(): value.strip() for key, _, value in pairs}
    account = stated.get("accountname") or _variable(
        "AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"
    )
    endpoint = stated.get("blobendpoint") or _variable("AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT")
    if not endpoint and (suffix := stated.get("endpointsuffix")):
        endpoint = f"https://{account}.blob.{suffix}"
    keys = _given(
        account_key=stated.get("accountkey"), sas_key=stated.get("sharedaccesssignature")
    ) or _given(
        token=_variable("AZURE_STORAGE_TOKEN"),
        account_key=_variable(
            "AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_ACCESS_KEY", "AZURE_STORAGE_KEY"
        ),
        sas_key=_variable("AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY"),
        client_id=_variable("AZURE_CLIENT_ID"),
        tenant_id=_variable("AZURE_TENANT_ID"),
        client_secret=_variable("AZURE_CLIENT_SECRET"),
        federated_token_file=_variable("AZURE_FEDERATED_TOKEN_FILE"),
    )
    kind = next((kind for kind, needed in _AZURE_KINDS.items() if needed <= keys.keys()), None)
    if not account and "blobendpoint" in stated and kind == "sas_token":
        # Such a string names no account, and obstore wants one that it then does not use.
        account = "unnamed"
    if kind and not account:
        raise UserError(impersonal("az:// needs the account. Set AZURE_STORAGE_ACCOUNT_NAME."))
    # Naming the kind keeps AZURE_CREDENTIAL_TYPE from choosing the metadata service.
    credentials = keys | {"credential_type": kind} if kind else {}
    return _given(account_name=account, endpoint=endpoint), credentials

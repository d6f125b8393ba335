"""The requests to a bucket. No text of obstore's leaves here, since it may quote a secret."""

import datetime as dt
import functools
import os
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from whenwhere.base.errors import TransferError, UserError, summarised
from whenwhere.object_storage.credentials import find_config

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import AzureStore, GCSStore, S3Store

    Client = S3Store | GCSStore | AzureStore

Answer = TypeVar("Answer")
RETRIES = 5
_CAUSES = {
    "FileNotFoundError": "it is not there",
    "PermissionDeniedError": "access is denied",
    "UnauthenticatedError": "the credentials are not accepted",
    "InvalidPathError": "a name has `//`, `..` or a control character",
}
# What obstore's message may say, and our words for it.
_SIGNS = {
    "redirect without LOCATION": "the bucket is in another region than AWS_REGION",
    "error sending request|timed out": "the server does not answer",
    "empty path segment|illegal character": _CAUSES["InvalidPathError"],
}


class Version(NamedTuple):
    """Tells one content of an object from any other."""

    etag: str
    size_bytes: int


class Bucket(NamedTuple):
    """Names a bucket or container. Each process finds its own credentials for it."""

    scheme: str
    name: str
    cloud_metadata: bool

    def version(self, key: str) -> Version | None:
        """Returns an object's version, or None if the server says that there is no such object."""

        def head(client: "Client") -> Version | None:
            try:
                return _version(client.head(key))
            except FileNotFoundError:
                return None

        return self._ask(head, key, "looked up", UserError)

    def has_objects(self, prefix: str) -> bool:
        """Returns whether anything lies below a prefix. It asks for one page."""
        return self._ask(
            lambda client: any(client.list(prefix or None, chunk_size=1)),
            prefix,
            "listed",
            UserError,
        )

    def below(self, prefix: str) -> dict[str, Version]:
        """Returns the objects at any depth below a prefix. It raises if any page fails."""

        def listed(client: "Client") -> dict[str, Version]:
            pages = client.list(prefix or None, chunk_size=1000)
            return {meta["path"]: _version(meta) for page in pages for meta in page}

        objects = self._ask(listed, prefix, "listed", UserError)
        if not objects:
            self._confirm_empty(prefix)
        return objects

    def within(self, prefix: str) -> tuple[dict[str, Version], list[str]]:
        """Returns the objects and the folders just below a prefix. It raises if any page fails."""
        found = self._ask(
            lambda client: client.list_with_delimiter(prefix or None), prefix, "listed", UserError
        )
        objects = {meta["path"]: _version(meta) for meta in found["objects"]}
        if not (objects or found["common_prefixes"]):
            self._confirm_empty(prefix)
        return objects, list(found["common_prefixes"])

    def read(self, key: str, version: Version, start: int, stop: int) -> memoryview:
        """Returns a range of an object's bytes. Raises if it is no longer of this version."""

        def get(client: "Client") -> memoryview | None:
            answer = client.get(key, options={"range": (start, stop)})
            is_same = _version(answer.meta) == version
            return memoryview(answer.bytes()) if is_same else None

        content = self._ask(get, key, "read", TransferError)
        if content is None:
            why = "changed while it was being read. Run again once it is complete."
            raise TransferError(self._message(key, why))
        return content

    def write(self, key: str, file: Path) -> None:
        """Uploads a file, in parts if it is large. The object appears only once it is whole."""
        self._ask(lambda client: client.put(key, file), key, "written", UserError)

    def delete(self, key: str) -> None:
        """Deletes an object."""
        self._ask(lambda client: client.delete(key), key, "deleted", UserError)

    def _confirm_empty(self, prefix: str) -> None:
        """Raises if the server answers any name, as a proxy's page does, which lists as empty."""

        def has_any_name(client: "Client") -> bool:
            from obstore.exceptions import PermissionDeniedError

            # S3 may deny that an object is missing to those who can list only some prefixes.
            with suppress(FileNotFoundError, PermissionDeniedError):
                return bool(client.head(f"{prefix}/{uuid.uuid4()}".lstrip("/")))
            return False

        if self._ask(has_any_name, prefix, "listed", UserError):
            why = "cannot be listed: what answers is not object storage."
            raise UserError(self._message(prefix, why))

    def _ask(
        self, request: Callable[["Client"], Answer], key: str, verb: str, failure: type[Exception]
    ) -> Answer:
        """Returns the answer to a request, or raises a `failure` in our own words."""
        cause = "its credentials or its endpoint are malformed, or a file of them is missing"
        client = None
        try:
            config = find_config(self.scheme, self.cloud_metadata)
        except UserError as error:
            raise failure(*error.args) from None
        try:
            client = _client(self, tuple(config.items()), _cloud_variables())
            return request(client)
        except (KeyboardInterrupt, SystemExit, MemoryError):
            raise
        # A panic in obstore is no `Exception`.
        except BaseException as error:
            cause = _cause(error) if client else cause
        # Raised here, it does not carry obstore's error along as its context.
        raise failure(self._message(key, f"cannot be {verb}: {cause}."))

    def _message(self, key: str, why: str) -> str:
        return summarised(
            f"{self.scheme}://{self.name}/{key} {why}", f"A path in {self.scheme}:// {why}"
        )


def _version(meta: "ObjectMeta") -> Version:
    # Azure quotes an ETag in a header, but not in a listing.
    etag = (meta["e_tag"] or "").strip('"')
    return Version(etag or f"{meta['last_modified']:%FT%T}", meta["size"])


def _cloud_variables() -> tuple[tuple[str, str], ...]:
    """Returns the variables that obstore reads by itself, so that a change makes a new client."""
    names = (name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "AZURE_")))
    return tuple((name, os.environ[name]) for name in names)


@functools.lru_cache(maxsize=16)
def _client(bucket: Bucket, items: tuple[tuple[str, str], ...], _variables: object) -> "Client":
    """Returns a client, which keeps its connections and its token between requests."""
    from obstore.store import AzureStore, GCSStore, S3Store

    config = dict(items)
    endpoint = config.get("endpoint") or config.get("base_url", "")
    kinds: dict[str, Callable[..., Any]] = {"s3": S3Store, "gs": GCSStore, "az": AzureStore}
    client: Client = kinds[bucket.scheme](
        bucket.name,
        config=config,
        client_options={
            "allow_http": endpoint.startswith("http://"),
            "timeout": dt.timedelta(minutes=10),
            "read_timeout": dt.timedelta(minutes=1),
        },
        retry_config={"max_retries": RETRIES},
    )
    return client


def _cause(error: BaseException) -> str:
    """Returns why a request failed, from the error's class and the server's status and code."""
    text = str(error)
    signs = (words for sign, words in _SIGNS.items() if re.search(sign, text))
    status = re.search(r"status code: (\d{3})\b", text)
    code = re.search(r"<Code>([A-Za-z]{1,40})</Code>", text)
    stated = " ".join(found[1] for found in (status, code) if found)
    cause = _CAUSES.get(type(error).__name__) or next(signs, "the request failed")
    return f"{cause} ({stated})" if stated else cause

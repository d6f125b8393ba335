"""Object storage, against one server on loopback, with dummy keys.

The server is moto's S3. Cloud Storage's XML interface is nearly the same, so moto serves gs:// too.
A few lines stand in for Azure, and for the three metadata services.
"""

import gzip
import io
import json
import logging
import os
import pickle
import random
import re
import subprocess
import sys
import threading
import traceback
import zipfile
from urllib.parse import quote

import polars as pl
import pytest
from werkzeug import Request, Response
from werkzeug.serving import make_server
from werkzeug.test import Client

from tests.support import ask, build, command, write_project
from whenwhere.base.errors import TransferError, UserError, summary_of
from whenwhere.inputs.containers import archives, streams, tables
from whenwhere.inputs.discovery.paths import find_files, name_matcher
from whenwhere.inputs.discovery.sources import list_inputs
from whenwhere.inputs.reading import stamp_of
from whenwhere.object_storage import buckets
from whenwhere.object_storage.paths import as_path
from whenwhere.pipelines.commands import export
from whenwhere.settings.loading import parse_settings
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project

SECRET = "ZHVtbXlTZWNyZXQx"
PAGE = 3
WHEN = "Mon, 03 Mar 2025 00:00:00 GMT"


class Cloud:
    """Answers requests, keeps a list of them, and refuses those that `fails` picks."""

    def __init__(self):
        from moto.moto_server.werkzeug_app import create_backend_app

        self.moto = create_backend_app("s3")
        self.requests, self.fails, self.bucket, self.url = [], None, "", ""

    def put(self, key, content=b"x"):
        body = content if isinstance(content, bytes) else content.encode()
        assert self._directly("PUT", key, body).status_code == 200
        return f"s3://{self.bucket}/{key}"

    def get(self, key):
        return self._directly("GET", key).data

    def delete(self, key):
        self._directly("DELETE", key)

    def downloads(self):
        gets = (r for r in self.requests if r.method == "GET" and "list-type" not in r.args)
        return {request.path.split("/", 2)[2] for request in gets}

    def _directly(self, method, key, body=b""):
        path, headers = f"/{self.bucket}/{quote(key)}", {"Authorization": "dummy"}
        return Client(self.moto).open(path, method=method, data=body, headers=headers)

    def __call__(self, environ, respond):
        request = Request(dict(environ))
        self.requests.append(request)
        if "list-type" in request.args:
            environ["QUERY_STRING"] += f"&max-keys={PAGE}"
        return (self._own_answer(request) or self.moto)(environ, respond)

    def _own_answer(self, request):
        if request.host != self.url.removeprefix("http://"):
            return Response(status=400)
        if self.fails and self.fails(request):
            # Real servers quote parts of the request too.
            said = f"{SECRET} {request.url} {request.headers}"
            return Response(f"<Error><Code>AccessDenied</Code>{said}</Error>", 403)
        if request.path.startswith(("/metadata", "/computeMetadata")):
            keys = {"AccessKeyId": "lent", "SecretAccessKey": SECRET, "Token": "lent"}
            token = {"access_token": "lent", "expires_in": 3600, "expires_on": "4000000000"}
            is_word = request.path.endswith(("/api/token", "/security-credentials/"))
            answer = json.dumps(keys | token | {"Expiration": "2099-01-01T00:00:00Z"})
            return Response("role" if is_word else answer)
        if request.path.startswith("/portal"):
            return Response("<html><body>Sign in</body></html>")
        if request.path.startswith("/azure"):
            return self._as_azure(request)
        return None

    def _as_azure(self, request):
        """Holds logs/1.csv and logs/2.csv, a page each. Only headers have the ETag in quotes."""
        if request.args.get("comp") == "list":
            page = request.args.get("marker", "1")
            return Response(
                f"<EnumerationResults><Blobs><Blob><Name>logs/{page}.csv</Name><Properties>"
                f"<Last-Modified>{WHEN}</Last-Modified><Etag>0x8D</Etag>"
                "<Content-Length>1</Content-Length><Content-Type>text/csv</Content-Type>"
                f"</Properties></Blob></Blobs>{'<NextMarker>2</NextMarker>' * (page == '1')}"
                "</EnumerationResults>"
            )
        headers = {"ETag": '"0x8D"', "Last-Modified": WHEN, "Content-Range": "bytes 0-0/1"}
        return Response(request.path[-5], 206, headers)


@pytest.fixture(scope="module")
def server():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    cloud = Cloud()
    listener = make_server("127.0.0.1", 0, cloud, threaded=True)
    cloud.url = f"http://127.0.0.1:{listener.port}"
    threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
    yield cloud
    listener.shutdown()


@pytest.fixture
def keyless(server, monkeypatch, tmp_path):
    """An empty bucket and no credentials. Every endpoint, and the proxy, is our own server."""
    for name in list(os.environ):
        prefixes = ("AWS_", "GOOGLE_", "AZURE_", "CLOUDSDK_", "IDENTITY_", "SERVICE_ACCOUNT")
        if name.startswith(prefixes) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    set_variables(
        monkeypatch,
        AWS_CONFIG_FILE=tmp_path / "config",
        AWS_SHARED_CREDENTIALS_FILE=tmp_path / "credentials",
        CLOUDSDK_CONFIG=tmp_path,
        HOME=tmp_path,
        AWS_ENDPOINT_URL=server.url,
        AWS_METADATA_ENDPOINT=f"{server.url}/metadata",
        GOOGLE_BASE_URL=server.url,
        **dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_IP"], server.url.split("//")[1]),
        AZURE_STORAGE_ACCOUNT_NAME="dummy",
        AZURE_STORAGE_ENDPOINT=f"{server.url}/azure",
        AZURE_MSI_ENDPOINT=f"{server.url}/metadata",
        ALL_PROXY=server.url,
        NO_PROXY="127.0.0.1",
    )
    monkeypatch.setattr(buckets, "RETRIES", 0)
    server.bucket, server.fails = f"{server.bucket or 'box'}x", None
    server.put("", b"")
    server.requests.clear()
    return server


@pytest.fixture
def cloud(keyless, monkeypatch):
    set_variables(
        monkeypatch,
        AWS_ACCESS_KEY_ID="dummy",
        AWS_SECRET_ACCESS_KEY=SECRET,
        GOOGLE_BEARER_TOKEN=SECRET,
        AZURE_STORAGE_SAS_TOKEN=f"sv=1&sig={SECRET}",
    )
    return keyless


def set_variables(monkeypatch, **values):
    for name, value in values.items():
        monkeypatch.setenv(name, str(value))


def day(number, users=4):
    rows = (f"u{u},2025-03-0{number} 0{u}:15:00,T{u % 2},mail\n" for u in range(users))
    return "user_id,time,location_id,app_id\n" + "".join(rows)


def usage_files(folder, url, more=""):
    settings = parse_settings(f'timezone = "UTC"\n{more}\n[usage]\npath = "{url}"', "settings")
    return list_inputs(folder, settings, "usage").files


def test_patterns_find_the_same_files_as_on_disk(cloud, tmp_path):
    names = [
        *("a.csv", "logs/b.csv", "logs/b.csv.tmp", "logs/.c.csv", "logs/_SUCCESS", "logs2/d.csv"),
        *("logs/ann/e.csv", "logs/bo b/f é#%41+.csv.gz", "logs/_temporary/g.csv", "logs/.h/i.csv"),
        *("logs/dt=1/x/j.csv", "odd[1]/k.csv"),
    ]
    write_project(tmp_path, "", files=dict.fromkeys(names, "x"))
    for name in names:
        cloud.put(name)
    for marker in ("logs/", "logs/ann/", "logs/empty/"):
        cloud.put(marker, b"")
    top, counts = f"s3://{cloud.bucket}/", []
    for pattern in (
        *("a.csv", "logs", "logs/", "log", "*.csv", "logs/*", "logs*/?.csv", "**/*.csv", "odd[1]"),
        *("logs/{user_id}/*.csv*", "logs/.*", "logs/*.tmp", "logs/[a-b]*/**", "no/*.csv"),
    ):
        local, found = find_files(tmp_path, pattern), find_files(tmp_path, top + pattern)
        assert [(str(f.path), *f[1:]) for f in found] == [
            (top + str(f.path.relative_to(tmp_path)), *f[1:]) for f in local
        ], pattern
        assert all(name_matcher(tmp_path, [top + pattern])(str(f.path)) for f in found)
        counts.append(len(found))
    assert counts == [1, 4, 4, 0, 1, 1, 2, 6, 1, 2, 1, 1, 2, 0]
    assert any("continuation-token" in request.args for request in cloud.requests)
    assert [f.path.read_bytes() for f in find_files(tmp_path, f"{top}logs")] == [b"x"] * 4
    assert not name_matcher(tmp_path, ["**"])(f"{top}a.csv")


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "jsonl", "parquet", "xlsx"])
def test_every_kind_of_table_is_read(cloud, suffix):
    rows, file = pl.read_csv(day(1).encode()), io.BytesIO()
    writer = {"jsonl": "ndjson", "xlsx": "excel"}.get(suffix, suffix.removesuffix(".gz"))
    getattr(rows, f"write_{writer}")(file)
    content = gzip.compress(file.getvalue()) if suffix == "csv.gz" else file.getvalue()
    path = as_path(cloud.put(f"log.{suffix}", content))
    layout = tables.find_layout(path, rows.columns)
    fields = {name: at for at, name in enumerate(rows.columns)}
    assert pl.concat(tables.read_batches(path, layout, fields)).select(rows.columns).equals(rows)


def test_a_large_zip_is_read_in_ranges(cloud):
    noise, file = random.Random(0).randbytes(4 << 20), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("noise.bin", noise)
    for member in archives.members(as_path(cloud.put("all.zip", file.getvalue())), bool):
        with streams.open_bytes(member) as stream:
            assert b"".join(iter(lambda: stream.read(50_000), b"")) == noise
    assert 4 < len(cloud.requests) < 10


def test_a_worker_reads_only_the_version_that_was_listed(cloud, tmp_path):
    url = cloud.put("logs/a.csv", "old")
    (found,) = find_files(tmp_path, f"s3://{cloud.bucket}/logs")
    sent = pickle.dumps(found.path)
    assert SECRET.encode() not in sent
    assert pickle.loads(sent).read_bytes() == b"old"
    assert stamp_of(as_path(url)) == stamp_of(found.path)
    cloud.put("logs/a.csv", "new")
    assert stamp_of(as_path(url)) != stamp_of(found.path)
    with pytest.raises(TransferError, match="changed while it was being read"):
        pickle.loads(sent).read_bytes()


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_the_metadata_service_is_asked_only_if_the_settings_say_so(
    keyless, monkeypatch, tmp_path, scheme
):
    # Half a set of credentials is none, and obstore would go on to the service.
    set_variables(monkeypatch, AZURE_CLIENT_ID="a", AWS_ROLE_ARN="a", GOOGLE_BEARER_TOKEN=" ")
    url = f"{scheme}://{keyless.bucket}/logs"
    with pytest.raises(UserError, match=f"no credentials for {scheme}://"):
        usage_files(tmp_path, url)
    assert keyless.requests == []
    monkeypatch.delenv("GOOGLE_BEARER_TOKEN")
    keyless.put("logs/1.csv", day(1))
    if scheme == "az":
        path = find_files(tmp_path, f"{url}/**", cloud_metadata=True)[0].path
    else:
        path = usage_files(tmp_path, url, "cloud_metadata = true")[0].path
    assert pickle.loads(pickle.dumps(path)).read_bytes()
    assert "metadata" in keyless.requests[0].path.lower()
    assert "lent" in keyless.requests[-1].headers["Authorization"]


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_each_cloud_is_listed_and_read_with_its_own_keys(cloud, monkeypatch, tmp_path, scheme):
    monkeypatch.setenv("AZURE_CREDENTIAL_TYPE", "managed_identity")
    cloud.put("logs/1.csv", "1")
    cloud.put("logs/2.csv", "2")
    found = find_files(tmp_path, f"{scheme}://{cloud.bucket}/logs/**")
    assert [file.path.read_bytes() for file in found] == [b"1", b"2"]
    assert not any("metadata" in request.path.lower() for request in cloud.requests)
    cloud.fails = bool
    with pytest.raises(UserError, match=r"logs cannot be listed: .*403 AccessDenied") as caught:
        find_files(tmp_path, f"{scheme}://{cloud.bucket}/logs/**")
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert caught.value.__context__ is None
    assert "logs" not in summary_of(caught.value.args[0])


def test_a_profile_gives_the_keys_and_the_region(keyless, monkeypatch, tmp_path):
    url = keyless.put("a.csv")
    (tmp_path / "config").write_text("[profile work]\nregion = eu-west-3\n[profile sso]\nx = 1")
    keys = f"aws_secret_access_key = {SECRET}\naws_access_key_id ="
    (tmp_path / "credentials").write_text(f"[default]\n{keys} home\n[work]\n{keys} work")
    for name, signed in (("", "=home/.*/us-east-1/"), ("work", "=work/.*/eu-west-3/")):
        monkeypatch.setenv("AWS_PROFILE", name)
        assert as_path(url).read_bytes() == b"x"
        assert re.search(signed, keyless.requests[-1].headers["Authorization"])
    keyless.requests.clear()
    monkeypatch.setenv("AWS_PROFILE", "sso")
    with pytest.raises(UserError, match="has no keys of its own"):
        as_path(url, cloud_metadata=True).exists()
    (tmp_path / "credentials").write_text(SECRET)
    with pytest.raises(UserError, match="not a valid INI file") as caught:
        as_path(url).exists()
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert keyless.requests == []


@pytest.mark.parametrize(
    "url", [f"s3://me:{SECRET}@b/a", f"az://b/a?sv=1&sig={SECRET}", "gs://*/a"]
)
def test_a_url_with_a_secret_or_no_bucket_is_refused(cloud, tmp_path, url):
    with pytest.raises(UserError, match="BUCKET/NAME") as caught:
        usage_files(tmp_path, url)
    assert SECRET not in str(caught.value)
    assert cloud.requests == []


def test_a_failed_download_is_not_taken_for_a_broken_or_foreign_file(cloud, tmp_path):
    cloud.put("logs/1.csv", day(1))
    cloud.put("logs/2.csv.gz", gzip.compress(day(2).encode()))
    cloud.fails = lambda request: request.path.endswith(".gz")
    with pytest.raises(TransferError, match=r"logs/2\.csv\.gz cannot be read: access is denied"):
        usage_files(tmp_path, f"s3://{cloud.bucket}/logs")


@pytest.mark.parametrize("glob", ["*.csv", "**"])
def test_a_proxys_page_is_not_taken_for_an_empty_folder(cloud, monkeypatch, tmp_path, glob):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"{cloud.url}/portal")
    with pytest.raises(UserError, match="is not object storage"):
        find_files(tmp_path, f"s3://box/logs/{glob}")


def test_the_project_folder_must_be_local(cloud):
    with pytest.raises(UserError, match="must be local"):
        init_project(as_path("s3://box/project"), [], Options())
    with pytest.raises(UserError, match="must be local"):
        command("status", "s3://box/project")


def test_an_export_of_releases_replaces_only_an_earlier_one(cloud):
    out = f"s3://{cloud.bucket}/out"
    assert export.earlier_export(as_path(out)) == []
    cloud.put("out/DATASHEET.md", export.TITLE)
    cloud.put("out/apps.csv")
    assert sorted(path.name for path in export.earlier_export(as_path(out))) == [
        "DATASHEET.md",
        "apps.csv",
    ]
    cloud.put("out/mine/notes.txt")
    with pytest.raises(UserError, match="holds other files"):
        export.earlier_export(as_path(out))


def test_nights_in_a_bucket(cloud, tmp_path, without_dagster):
    top, folder = f"s3://{cloud.bucket}", tmp_path / "project"
    for number in range(1, PAGE + 2):
        cloud.put(f"logs/{number}.csv", day(number))
    towers = cloud.put("towers.csv", "location_id,latitude,longitude\nT0,48.8,2.3\nT1,48.9,2.4")
    settings = command("init", folder, f"{top}/logs", towers)
    assert f'path = "{top}/logs"' in settings
    assert f'locations = "{towers}"' in settings

    def night():
        cloud.requests.clear()
        build(folder, "usage_files")
        return ask(folder, "select file, rows_kept, is_gone from usage_files where role = 'usage'")

    assert night()["rows_kept"].sum() == 16
    cloud.put("logs/1.csv", day(1))
    night()
    assert cloud.downloads() == set()

    cloud.fails = lambda request: "continuation-token" in request.args
    with pytest.raises(UserError, match="logs cannot be listed"):
        night()
    assert ask(folder, "from usage_files where is_gone").is_empty()

    cloud.fails = None
    cloud.put("logs/2.csv", day(2, users=6))
    cloud.delete("logs/3.csv")
    files = night()
    assert cloud.downloads() == {"logs/2.csv"}
    assert files["rows_kept"].sum() == 18
    assert files.filter("is_gone")["file"].to_list() == [f"{top}/logs/3.csv"]

    command("export", folder, f"{top}/out", "--table", "usage_files", "--personal")
    assert pl.read_parquet(cloud.get("out/usage_files.parquet")).equals(
        ask(folder, "from usage_files")
    )
    stored = (path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert not any(SECRET.encode() in content for content in stored)


def test_local_paths_do_not_import_the_library(tmp_path):
    program = (
        "import pathlib, sys; from whenwhere.inputs.discovery.paths import find_files;"
        "find_files(pathlib.Path(), '*'); sys.exit('obstore' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)

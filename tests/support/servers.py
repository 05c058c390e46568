"""A server of our own on loopback, in place of the data's hosts."""

import hashlib
import io
import json
import shutil
import socket
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from simon.datasets.things_eeg2.addresses import raw_downloads
from support.workspaces import INPUTS

CONTENT = bytes(range(256)) * 2000
FIGSHARE_LIST = "/v2/articles/18470912/files?page_size=1000"


@contextmanager
def serving():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.files = {"/file": CONTENT}
    server.redirects = {}  # from a path to an address
    server.refusals = {}  # from a path to the status that it always gets
    server.stated = {}  # from a path to the checksum in its header, if that is not its content's
    server.token = None  # which every request must then carry
    server.faults, server.head_faults = [], []  # one for each of the next GET and HEAD requests
    server.requests, server.authorizations = [], set()
    server.ended = threading.Event()
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    try:
        yield server
    finally:
        server.ended.set()
        server.shutdown()
        server.server_close()


def use_as_hub(server, monkeypatch, folder):
    """Point Hugging Face's client at the server alone, in this process and its children."""
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_TOKEN", "hf_ours")
    monkeypatch.setenv("HF_HUB_CACHE", str(folder))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    # The client read its variables when it was imported.
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            pytest.fail(f"A request was about to go to {host}.")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


class Handler(BaseHTTPRequestHandler):
    def turned_away(self):
        """Answer a request that is refused or redirected, and return whether it was."""
        server = self.server
        server.authorizations.add(self.headers["Authorization"])
        if server.token and self.headers["Authorization"] != f"Bearer {server.token}":
            self.send_error(401)
        elif self.path in server.refusals:
            self.send_error(server.refusals[self.path])
        elif self.path in server.redirects:
            self.send_response(307)
            self.send_header("Location", server.redirects[self.path])
            if self.path in server.stated:
                self.send_header("X-Linked-Etag", f'"{server.stated[self.path]}"')
            self.end_headers()
        else:
            return False
        return True

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
        if self.turned_away():
            return None
        fault = self.server.faults.pop(0) if self.server.faults else None
        content = self.server.files.get(self.path)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if fault != "ignores ranges" else 0
        if content is None or isinstance(fault, int) or start >= len(content):
            return self.send_error(404 if content is None else fault or 416)
        if fault == "disguised page":
            content, start = b"\n<!DOCTYPE html><p>Please log in", 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Type", "text/html" if fault == "page" else "application/octet-stream")
        self.send_header("Content-Length", len(content) - start)
        self.end_headers()
        self.wfile.write(content[start : start + 2**17] if fault in ("cut", "stall") else content[start:])
        return self.server.ended.wait() if fault == "stall" else None

    def do_HEAD(self):
        if self.turned_away():
            return
        content = self.server.files.get(self.path)
        if self.server.head_faults:
            self.send_error(self.server.head_faults.pop(0))
        elif content is None:
            self.send_error(404)
        else:
            self.send_response(200)
            self.send_header("ETag", f'"{self.server.stated.get(self.path, checksum(content))}"')
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("Content-Length", len(content))
            self.end_headers()

    def log_message(self, *_):
        pass


def checksum(content):
    return hashlib.sha256(content).hexdigest()


def figshare_list(archives):
    """Return the API's list of an article's files, given each subject's archive."""
    files = [
        {
            "id": raw_downloads(subject)[0].figshare.number,
            "name": f"{subject}.zip",
            "supplied_md5": "",
            "computed_md5": hashlib.md5(content).hexdigest(),
        }
        for subject, content in archives.items()
    ]
    return json.dumps(files).encode()


def zipped(folder):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("__MACOSX/a/._b.jpg", "")
        for path in folder.rglob("*"):
            file.write(path, path.relative_to(folder.parent))
    return archive.getvalue()


def serve_study(server, root):
    """Moves a workspace's inputs to the server, and points its downloads there."""
    (root / INPUTS / "SIMULATED.txt").unlink()
    server.files = {f"/{folder.name}.zip": zipped(folder) for folder in (root / INPUTS).iterdir()}
    subjects = [folder.name for folder in (root / INPUTS).glob("sub-*")]
    server.files[FIGSHARE_LIST] = figshare_list({name: server.files[f"/{name}.zip"] for name in subjects})
    shutil.rmtree(root / INPUTS)
    images = {
        split: {"name": name, "url": f"{server.url}/{name}", "sha256": checksum(server.files[f"/{name}"])}
        for split, name in (("train", "training_images.zip"), ("test", "test_images.zip"))
    }
    snakefile = root / "Snakefile"
    snakefile.write_text(
        "from simon.datasets.things_eeg2 import addresses as a\n"
        f"a.FIGSHARE_API = '{server.url}/v2'\n"
        f"a.RAW_URLS.update({{s: '{server.url}/' + s + '.zip' for s in a.RAW_URLS}})\n"
        f"a.IMAGE_DOWNLOADS.update({{s: (a.Download(**d), '1 MB') for s, d in {images}.items()}})\n"
        + snakefile.read_text()
    )

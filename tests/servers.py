"""A server of our own on loopback, in place of the data's hosts."""

import hashlib
import io
import shutil
import zipfile
from http.server import BaseHTTPRequestHandler

from workspaces import INPUTS

CONTENT = bytes(range(256)) * 2000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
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
        self.send_response(302)
        self.send_header("X-Linked-Etag", f'"{self.server.stated}"')
        self.end_headers()

    def log_message(self, *_):
        pass


def checksum(content):
    return hashlib.sha256(content).hexdigest()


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
    shutil.rmtree(root / INPUTS)
    images = {
        split: {"name": name, "url": f"{server.url}/{name}", "sha256": checksum(server.files[f"/{name}"])}
        for split, name in (("train", "training_images.zip"), ("test", "test_images.zip"))
    }
    snakefile = root / "Snakefile"
    snakefile.write_text(
        "from simon.datasets.things_eeg2 import addresses as a\n"
        f"a.RAW_URLS.update({{s: '{server.url}/' + s + '.zip' for s in a.RAW_URLS}})\n"
        f"a.IMAGE_DOWNLOADS.update({{s: (a.Download(**d), '1 MB') for s, d in {images}.items()}})\n"
        + snakefile.read_text()
    )

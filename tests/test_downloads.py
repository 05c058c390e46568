"""Downloads, from a server of our own on loopback."""

import hashlib
import io
import shutil
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from simon.errors import SimonError
from simon.inputs import transfer
from simon.inputs.download import download_source
from simon.inputs.sources import Download, HubFile, Weights
from simon.inputs.weights import locate_weights
from simon.plan import Plan
from simon.workflow.tracking import write_plan
from workspaces import INPUTS, set_params, snakemake

CONTENT = bytes(range(256)) * 2000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
        fault = self.server.faults.pop(0) if self.server.faults else None
        content = self.server.files.get(self.path)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if fault != "ignores ranges" else 0
        if content is None or isinstance(fault, int) or start >= len(content):
            return self.send_error(404 if content is None else fault or 416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Type", "text/html" if fault == "page" else "application/octet-stream")
        self.send_header("Content-Length", len(content) - start)
        self.end_headers()
        return self.wfile.write(content[start : start + 2**17] if fault == "cut" else content[start:])

    def do_HEAD(self):
        self.send_response(302)
        self.send_header("X-Linked-Etag", f'"{self.server.stated}"')
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.faults, server.requests = {"/file": CONTENT}, [], []
    server.url = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(transfer, "RETRY_SECONDS", (0, 0))
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("SIMON_CACHE", str(tmp_path / "cache"))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.shutdown()
    server.server_close()


def checksum(content):
    return hashlib.sha256(content).hexdigest()


def fetch(server, path):
    transfer.fetch(Download(name="file", url=f"{server.url}/file", sha256=checksum(CONTENT)), path)


@pytest.mark.parametrize("faults", [["cut"] * 3, ["cut", "ignores ranges"], [429, 503], ["cut", "page"]])
def test_passing_faults_are_survived(server, tmp_path, faults):
    server.faults = list(faults)
    fetch(server, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == CONTENT


@pytest.mark.parametrize("have", [1000, len(CONTENT)])
def test_a_later_run_goes_on_where_one_stopped(server, tmp_path, capsys, have):
    (tmp_path / "file.part").write_bytes(CONTENT[:have])
    fetch(server, tmp_path / "file")
    assert server.requests == [("/file", f"bytes={have}-")]
    assert (tmp_path / "file").read_bytes() == CONTENT
    assert have == len(CONTENT) or "512k/512k" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("faults", "cause"), [([403], "403"), ([500] * 3, "500"), (["page"] * 3, "web page")]
)
def test_lasting_faults_are_named(server, tmp_path, faults, cause):
    server.faults = list(faults)
    with pytest.raises(SimonError, match=cause):
        fetch(server, tmp_path / "file")
    assert not (tmp_path / "file").exists()


def test_a_wrong_checksum_is_never_accepted(server, tmp_path):
    server.files["/file"] = CONTENT[::-1]
    with pytest.raises(SimonError, match="SHA-256"):
        fetch(server, tmp_path / "file")
    assert not list(tmp_path.iterdir())


def test_unpinned_weights_are_checked_against_the_hub_and_fetched_once(server, tmp_path):
    origin = HubFile(repository="lab/net", names=("model.safetensors", "pytorch_model.bin"))
    weights = Weights(network="net", origin=origin, choices="")
    server.files["/lab/net/resolve/main/pytorch_model.bin"], server.stated = CONTENT, checksum(b"")
    with pytest.raises(SimonError, match="SHA-256"):
        locate_weights(tmp_path, weights)
    server.stated = checksum(CONTENT)
    assert locate_weights(tmp_path, weights).read_bytes() == CONTENT
    server.files.clear()
    assert locate_weights(tmp_path, weights).read_bytes() == CONTENT


def zipped(folder):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("__MACOSX/a/._b.jpg", "")
        for path in folder.rglob("*"):
            file.write(path, path.relative_to(folder.parent))
    return archive.getvalue()


def test_a_target_downloads_only_what_it_needs(server, unbuilt):
    (unbuilt / INPUTS / "SIMULATED.txt").unlink()
    server.files = {f"/{folder.name}.zip": zipped(folder) for folder in (unbuilt / INPUTS).iterdir()}
    shutil.rmtree(unbuilt / INPUTS)
    images = {
        split: {"name": name, "url": f"{server.url}/{name}", "sha256": checksum(server.files[f"/{name}"])}
        for split, name in (("train", "training_images.zip"), ("test", "test_images.zip"))
    }
    snakefile = unbuilt / "Snakefile"
    snakefile.write_text(
        "from simon.datasets import addresses as a\n"
        f"a.RAW_URLS.update({{s: '{server.url}/' + s + '.zip' for s in a.RAW_URLS}})\n"
        f"a.IMAGE_DOWNLOADS.update({{s: (a.Download(**d), '1 MB') for s, d in {images}.items()}})\n"
        + snakefile.read_text()
    )
    set_params(unbuilt, subjects=["sub-02"])
    assert "Downloading data/inputs/things-eeg2/sub-02 (10 GB" in snakemake(unbuilt, "epochs", "--dry-run")
    assert not server.requests

    snakemake(unbuilt, "epochs")
    assert sorted(server.requests) == [
        (f"/{name}.zip", None) for name in ("sub-02", "test_images", "training_images")
    ]
    assert {path.name for path in (unbuilt / INPUTS).iterdir()} == {
        "sub-02",
        "test_images",
        "training_images",
    }
    assert "Nothing to be done" in snakemake(unbuilt, "epochs")
    set_params(unbuilt, subjects=None)
    assert len(Plan(unbuilt).subjects) == 10


def test_preprocessed_files_keep_their_key_until_edited(server, tmp_path, monkeypatch):
    set_params(tmp_path, dataset={"name": "things-eeg2-preprocessed"})
    checksums = {f"sub-01/{name}": checksum(CONTENT) for name in ("train.pt", "test.pt")}
    monkeypatch.setattr("simon.datasets.addresses.PREPROCESSED_SHA256", checksums)
    folder = "/datasets/Haitao999/things-eeg/resolve/944f0d50e37e125eb6b7b98d14a41571c9ed0ef7"
    server.files = {f"{folder}/Preprocessed_data_250Hz_whiten/{name}": CONTENT for name in checksums}
    planned, opened_before = Plan(tmp_path).epochs("sub-01"), Plan(tmp_path)
    download_source(tmp_path, source := planned.sources["recordings"])
    assert opened_before.epochs("sub-01").key == Plan(tmp_path).epochs("sub-01").key == planned.key

    monkeypatch.setattr("simon.workflow.prepare.prepare", lambda *_: None)
    set_params(tmp_path, subjects=["sub-01"])
    write_plan(tmp_path)
    shutil.copytree(tmp_path / "data/tracked", (clone := tmp_path / "clone") / "data/tracked")
    set_params(clone, dataset={"name": "things-eeg2-preprocessed"})
    assert len(Plan(clone).subjects) == 10

    (tmp_path / source.path / "test.pt").write_bytes(b"edited")
    assert Plan(tmp_path).epochs("sub-01").key != planned.key


def test_a_damaged_archive_leaves_nothing(server, tmp_path):
    set_params(tmp_path, seed=1)
    downloads = (Download(name="sub-01.zip", url=f"{server.url}/file"),)
    source = Plan(tmp_path).dataset.recordings("sub-01").model_copy(update={"downloads": downloads})
    with pytest.raises(SimonError, match=r"sub-01\.zip is damaged"):
        download_source(tmp_path, source)
    assert not list((tmp_path / INPUTS).iterdir())

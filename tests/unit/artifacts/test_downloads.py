"""Downloads, from a server of our own on loopback."""

import io
import pickle
import re
import resource
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from simon.artifacts.downloads import transfer
from simon.artifacts.downloads.download import download_source
from simon.artifacts.downloads.weights import check_obtainable, locate_weights
from simon.artifacts.sources import Download, Weights
from simon.core.errors import SimonError
from simon.datasets.things_eeg2 import addresses
from simon.networks.hub_file import HubFile
from simon.stages.plan import Plan
from simon.workflow.tracking import write_plan
from support.servers import CONTENT, FIGSHARE_LIST, checksum, figshare_list, serve_study, serving, use_as_hub
from support.workspaces import INPUTS, run, set_params, snakemake

# The repository has only the second of the names that its file may have.
ORIGIN = HubFile(repository="lab/net", names=("model.safetensors", "pytorch_model.bin"))
WEIGHTS = Weights(network="net", origin=ORIGIN, choices="")
ON_HUB = "/lab/net/resolve/main/pytorch_model.bin"
FIRST_SOURCE, SECOND_SOURCE = "/sub-01.zip", "/v2/file/download/33244238"


@pytest.fixture(autouse=True)
def _only_our_server(server, monkeypatch, tmp_path):
    monkeypatch.setattr(transfer, "RETRY_SECONDS", (0, 0))
    monkeypatch.setattr(transfer, "STALL_SECONDS", 1)
    use_as_hub(server, monkeypatch, tmp_path / "hub")
    monkeypatch.setattr(addresses, "FIGSHARE_API", f"{server.url}/v2")
    monkeypatch.setattr(
        addresses, "RAW_URLS", {name: f"{server.url}/{name}.zip" for name in addresses.RAW_URLS}
    )
    monkeypatch.setenv("SIMON_CACHE", str(tmp_path / "cache"))


def fetch(server, path):
    transfer.fetch(Download(name="file", url=f"{server.url}/file", sha256=checksum(CONTENT)), path)


@pytest.mark.parametrize(
    "faults",
    [["cut"] * 3, ["cut", "ignores ranges"], [429, 503], ["cut", "page"], ["stall"], ["disguised page"]],
)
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
    if have < len(CONTENT):
        assert "512k/512k" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("faults", "cause"), [([403], "403"), ([500] * 3, "500"), (["page"] * 3, "web page"), ([429] * 3, "429")]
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
    server.files[ON_HUB], server.stated[ON_HUB] = CONTENT, checksum(b"")
    with pytest.raises(SimonError, match="SHA-256"):
        locate_weights(tmp_path, WEIGHTS)
    server.stated.clear()
    assert locate_weights(tmp_path, WEIGHTS).read_bytes() == CONTENT
    server.files.clear()
    assert locate_weights(tmp_path, WEIGHTS).read_bytes() == CONTENT


def test_a_renamed_repository_is_checked_where_it_now_is(server, tmp_path):
    renamed = ON_HUB.replace("lab/", "institute/")
    server.redirects[ON_HUB] = renamed
    server.files[renamed], server.stated[renamed] = CONTENT[::-1], checksum(CONTENT)
    with pytest.raises(SimonError, match=f"SHA-256 .* not {checksum(CONTENT)}"):
        locate_weights(tmp_path, WEIGHTS)
    server.files[renamed] = CONTENT
    assert locate_weights(tmp_path, WEIGHTS).read_bytes() == CONTENT


def test_weights_are_not_taken_unchecked(server, tmp_path):
    server.files[ON_HUB], server.stated[ON_HUB] = CONTENT, "version-1"
    with pytest.raises(SimonError, match="states no SHA-256"):
        locate_weights(tmp_path, WEIGHTS)
    assert not server.requests


def test_a_busy_hub_is_asked_again_for_the_checksum(server, tmp_path):
    server.files[ON_HUB], server.stated[ON_HUB] = CONTENT[::-1], checksum(CONTENT)
    server.head_faults = [503]
    check_obtainable(WEIGHTS)
    server.head_faults = [404, 503]
    with pytest.raises(SimonError, match="It was discarded"):
        locate_weights(tmp_path, WEIGHTS)


def test_weights_that_cannot_be_had_are_named_before_any_download(server, monkeypatch):
    server.redirects[ON_HUB] = "/institute/net/resolve/main/pytorch_model.bin"
    with pytest.raises(SimonError, match=r"lab/net has no model\.safetensors or pytorch_model\.bin"):
        check_obtainable(WEIGHTS)
    server.token = "hf_another"
    with pytest.raises(SimonError, match=r"401 Unauthorized.*HF_TOKEN"):
        check_obtainable(WEIGHTS)
    with serving() as stopped:
        monkeypatch.setenv("HF_ENDPOINT", stopped.url)
    with pytest.raises(SimonError, match="Cannot reach"):
        check_obtainable(WEIGHTS)
    assert not server.requests


def test_the_token_goes_to_the_hub_and_to_no_other_host(server, tmp_path):
    renamed = ON_HUB.replace("lab/", "institute/")
    with serving() as storage:
        server.token, server.stated[renamed] = "hf_ours", checksum(CONTENT)
        server.redirects = {ON_HUB: renamed, renamed: f"{storage.url}/file"}
        storage.faults = ["cut"]
        check_obtainable(WEIGHTS)
        assert locate_weights(tmp_path, WEIGHTS).read_bytes() == CONTENT
        fetch(storage, tmp_path / "file")
    assert [wanted for _, wanted in storage.requests] == [None, f"bytes={2**17}-", None]
    assert (server.authorizations, storage.authorizations) == ({"Bearer hf_ours"}, {None})


def raw_archive(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(zipfile.ZipInfo("sub-01/ses-01/raw_eeg_test.npy"), content)
    return archive.getvalue()


@pytest.fixture
def raw_source(server, tmp_path):
    """The raw recordings of sub-01, which the server lists and has at both of figshare's addresses."""
    set_params(tmp_path, seed=1)
    archive = raw_archive(CONTENT)
    listed = figshare_list({"sub-02": b"another archive", "sub-01": archive})
    server.files = {FIRST_SOURCE: archive, SECOND_SOURCE: archive, FIGSHARE_LIST: listed}
    return Plan(tmp_path).dataset.recordings("sub-01")


def downloaded(root, source):
    download_source(root, source)
    return (root / source.path / "ses-01/raw_eeg_test.npy").read_bytes()


def test_a_whole_archive_with_another_md5_is_never_accepted(server, tmp_path, raw_source):
    server.files[FIRST_SOURCE] = server.files[SECOND_SOURCE] = raw_archive(CONTENT[::-1])
    server.faults = [503]  # The list is asked for again.
    with pytest.raises(SimonError, match="has the MD5"):
        download_source(tmp_path, raw_source)
    assert not [path for path in (tmp_path / INPUTS).rglob("*") if path.is_file()]
    server.files[SECOND_SOURCE] = raw_archive(CONTENT)
    assert downloaded(tmp_path, raw_source) == CONTENT


@pytest.mark.parametrize("status", [202, 403, 404, 503])
def test_the_apis_address_goes_on_where_the_first_one_stopped(server, tmp_path, raw_source, status):
    aside = tmp_path / INPUTS / ".sub-01.partial"
    aside.mkdir(parents=True)
    (aside / "sub-01.zip.part").write_bytes(raw_archive(CONTENT)[:1000])
    server.refusals[FIRST_SOURCE] = status
    assert downloaded(tmp_path, raw_source) == CONTENT
    assert server.requests[-1] == (SECOND_SOURCE, "bytes=1000-")
    assert Plan(tmp_path).epochs("sub-01").sources["recordings"].key == raw_source.download_key


@pytest.mark.parametrize("listed", [None, b"<html>Are you human?", b"[]", b'{"message": "Moved"}'])
def test_without_an_md5_the_download_says_what_it_is_checked_by(server, tmp_path, raw_source, capsys, listed):
    server.files[FIGSHARE_LIST] = listed
    assert downloaded(tmp_path, raw_source) == CONTENT
    assert "sub-01.zip is checked only against its own CRCs" in capsys.readouterr().err


def test_a_refusal_says_how_to_place_the_files_by_hand(server, tmp_path, raw_source):
    server.refusals = {FIRST_SOURCE: 403, SECOND_SOURCE: 429}
    with pytest.raises(SimonError) as refusal:
        download_source(tmp_path, raw_source)
    first, second, _, advice, _ = str(refusal.value).splitlines()
    assert f"{FIRST_SOURCE}: the server answered 403" in first
    assert f"{SECOND_SOURCE}: the server answered 429" in second
    assert f"Get {server.url}{FIRST_SOURCE} in a browser" in advice
    assert advice.endswith(f"directly in {INPUTS}/sub-01/")

    set_params(tmp_path, dataset={"name": "things-eeg2-preprocessed"})
    with pytest.raises(SimonError, match=rf"save it as {INPUTS}-preprocessed/sub-01/test\.pt"):
        download_source(tmp_path, Plan(tmp_path).dataset.recordings("sub-01"))


@pytest.mark.slow
def test_a_target_downloads_only_what_it_needs(server, unbuilt):
    serve_study(server, unbuilt)
    set_params(unbuilt, subjects=["sub-02"])
    assert "Downloading data/inputs/things-eeg2/sub-02 (10 GB" in snakemake(unbuilt, "epochs", "--dry-run")
    assert not server.requests

    snakemake(unbuilt, "epochs")
    assert sorted(server.requests) == [
        (path, None) for path in ("/sub-02.zip", "/test_images.zip", "/training_images.zip", FIGSHARE_LIST)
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
    monkeypatch.setattr("simon.datasets.things_eeg2.addresses.PREPROCESSED_SHA256", checksums)
    folder = "/datasets/Haitao999/things-eeg/resolve/944f0d50e37e125eb6b7b98d14a41571c9ed0ef7"
    server.files = {f"{folder}/Preprocessed_data_250Hz_whiten/{name}": CONTENT for name in checksums}
    server.token = "hf_ours"
    planned = Plan(tmp_path).epochs("sub-01")
    opened_before = Plan(tmp_path)
    source = planned.sources["recordings"]
    download_source(tmp_path, source)
    assert opened_before.epochs("sub-01").key == Plan(tmp_path).epochs("sub-01").key == planned.key

    monkeypatch.setattr("simon.workflow.prepare.prepare", lambda *_, **options: None)
    set_params(tmp_path, subjects=["sub-01"])
    write_plan(tmp_path)
    clone = tmp_path / "clone"
    shutil.copytree(tmp_path / "data/tracked", clone / "data/tracked")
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


def refused_under_caps(root, script):
    """Runs Python with 2 GB of memory and 20 seconds of processor time, and returns its error."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    guarded = f"from pathlib import Path\ntry:\n    {script}\nexcept ValueError as error:\n    print(error)"
    return run(root, sys.executable, "-c", guarded, preexec_fn=cap)


@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [
        ("../../ses-01/raw_eeg_test.npy", 1, "leads out of its folder"),
        ("ses-01/raw_eeg_test.npy", 10**8, "100,000,000 bytes"),
    ],
)
def test_an_archive_that_strays_or_swells_is_refused(server, tmp_path, name, size, cause):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(name, bytes(size))
    server.files["/file"] = archive.getvalue()
    set_params(tmp_path)
    source = Plan(tmp_path).dataset.recordings("sub-01").model_dump()
    source["downloads"] = [{"name": "sub-01.zip", "url": f"{server.url}/file"}]
    script = (
        "from simon.artifacts.downloads.download import Source, download_source; "
        f"download_source(Path(), Source(**{source}))"
    )
    assert re.search(rf"sub-01\.zip .*{cause}", refused_under_caps(tmp_path, script))
    assert not list(tmp_path.rglob("*.npy"))


def test_a_pickle_that_calls_code_and_an_image_past_the_limit_are_refused(tmp_path):
    class Calls:
        def __reduce__(self):
            return Path.touch, (tmp_path / "called",)

    (tmp_path / "eeg.npy").write_bytes(pickle.dumps(Calls()))
    script = (
        "from simon.datasets.things_eeg2.pickles import load_dictionary; load_dictionary(Path('eeg.npy'))"
    )
    assert "Cannot read eeg.npy: it calls" in refused_under_caps(tmp_path, script)
    assert not (tmp_path / "called").exists()
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    script = "from simon.datasets.common.photographs import read_stimulus; read_stimulus('huge.png')"
    assert "huge.png: it has more than 80,000,000 pixels" in refused_under_caps(tmp_path, script)

"""Brings an absent source into data/inputs/."""

import re
import shutil
import zipfile
import zlib
from pathlib import Path

from simon.artifacts.downloads.figshare import fetch_from_figshare
from simon.artifacts.downloads.transfer import fetch
from simon.artifacts.receipts import Receipts
from simon.artifacts.sources import Download, Source
from simon.core.errors import SimonError
from simon.core.files import lock_path, locked, sha256
from simon.core.progress import progress_bar

_MOST_UNPACKED_BYTES = 40 * 10**9
_MOST_GROWTH = 100  # when an archive is unpacked; the recordings grow by half
_BLOCK_BYTES = 2**22
_ABSOLUTE_OR_UPWARD = re.compile(r"^[/\\]|(^|[/\\])\.\.([/\\]|$)")


def download_source(root: Path, source: Source) -> None:
    """Download and unpack aside, record each file's hash, and rename the folder into place whole."""
    destination = root / source.path
    # The work is done beside the destination, whose folder may be a link to another disk.
    aside = destination.with_name(f".{destination.name}.partial")
    with locked(lock_path(root, source.download_key)):
        if source.files(root):
            return
        content = aside / "content"
        try:
            for download in source.downloads:
                if download.name.endswith(".zip"):
                    _fetch(download, aside / download.name)
                    _unpack(aside / download.name, content, source)
                else:
                    _fetch(download, content / download.name)
        except SimonError as error:
            raise SimonError(f"{error}\n{_advice_to_place_by_hand(source)}") from None
        files = source.model_copy(update={"path": content.name}).files(aside)
        Receipts(root).record_download(source, {name: sha256(path) for name, path in files.items()})
        content.replace(destination)
        shutil.rmtree(aside)


def _fetch(download: Download, destination: Path) -> None:
    if download.figshare:
        fetch_from_figshare(download, download.figshare, destination)
    else:
        fetch(download, destination)


def _advice_to_place_by_hand(source: Source) -> str:
    lines = ["Run the command again later, or place the files by hand:"]
    for download in source.downloads:
        if download.name.endswith(".zip"):
            step = f"unpack it so that the folders which hold its files are directly in {source.path}/"
        else:
            step = f"save it as {source.path}/{download.name}"
        lines.append(f"  Get {download.url} in a browser, and {step}")
    lines.append("Once you place a subject by hand, list all that you want under `subjects` in params.yaml.")
    return "\n".join(lines)


def _unpack(archive: Path, folder: Path, source: Source) -> None:
    """Unpack the source's own files. A damaged archive is deleted, with all that was unpacked so far."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = _wanted_members(zipped, source)
            size = sum(member.file_size for member in members.values())
            if not members or size > min(_MOST_UNPACKED_BYTES, _MOST_GROWTH * archive.stat().st_size):
                raise zipfile.BadZipFile(f"it holds {len(members)} of our files, of {size:,} bytes")
            with progress_bar(f"unpacking {archive.name}", size, "B") as bar:
                for name, member in members.items():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    with zipped.open(member) as packed, (folder / name).open("wb") as file:
                        while block := packed.read(_BLOCK_BYTES):
                            bar.update(file.write(block))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        shutil.rmtree(archive.parent)
        raise SimonError(f"The download {archive.name} is damaged, and was discarded: {error}.") from None


def _wanted_members(zipped: zipfile.ZipFile, source: Source) -> dict[str, zipfile.ZipInfo]:
    """Return the members whose paths end as the source's pattern says, each by that end of its path."""
    ending = re.compile(f"(?:^|/)(?P<name>{source.pattern})$")
    members = {}
    for member in zipped.infolist():
        if _ABSOLUTE_OR_UPWARD.search(member.filename):
            raise zipfile.BadZipFile(f"its path {member.filename!r} leads out of its folder")
        if match := ending.search(member.filename):
            members[match["name"]] = member
    return members

"""One resumable, checked HTTP download."""

import hashlib
import re
import time
from collections.abc import Iterable
from http import HTTPStatus
from itertools import chain
from pathlib import Path

import requests
from huggingface_hub.utils import build_hf_headers

from simon.artifacts.sources import Download
from simon.core.errors import SimonError
from simon.core.progress import progress_bar
from simon.networks.hub_file import hub_endpoint

STALL_SECONDS = 60
# These are the waits between attempts that bring no new bytes.
RETRY_SECONDS = (1, 2, 4, 8)
_MOST_BYTES = 40 * 10**9
_BLOCK_BYTES = 2**16
_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


class NotFoundError(SimonError):
    """The server has no such file."""


def is_temporary(status: int) -> bool:
    """Return whether a server that answers with this status may yet send the file."""
    is_server_error = status >= HTTPStatus.INTERNAL_SERVER_ERROR
    return is_server_error or status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.ACCEPTED)


def fetch(download: Download, destination: Path, md5: str | None = None) -> None:
    """Write `destination` whole or not at all, going on from whatever an earlier call left beside it."""
    if destination.exists():
        return
    partial = destination.with_name(f"{destination.name}.part")
    partial.parent.mkdir(parents=True, exist_ok=True)
    partial.touch()
    _complete(download, partial)
    if download.sha256:
        _check(download, partial, "SHA-256", download.sha256)
    if md5:
        _check(download, partial, "MD5", md5)
    partial.replace(destination)


def _complete(download: Download, partial: Path) -> None:
    """Try until the file is whole, or until several attempts in a row have brought nothing new."""
    largest_size = partial.stat().st_size
    waits = list(RETRY_SECONDS)
    while problem := _attempt(download, partial):
        size = partial.stat().st_size
        if size > largest_size:
            largest_size = size
            waits = list(RETRY_SECONDS)
        if not waits:
            raise SimonError(f"Cannot download {download.url}: {problem}.")
        time.sleep(waits.pop(0))


def _check(download: Download, partial: Path, algorithm: str, published: str) -> None:
    with partial.open("rb") as file:
        checksum = hashlib.file_digest(file, algorithm.replace("-", "").lower()).hexdigest()
    if checksum != published:
        partial.unlink()
        raise SimonError(f"{download.url} has the {algorithm} {checksum}, not {published}. It was discarded.")


def _headers(url: str, bytes_here: int) -> dict[str, str]:
    headers = {"Accept-Encoding": "identity"}
    if bytes_here:
        headers["Range"] = f"bytes={bytes_here}-"
    # Only the hub gets the user's token. `requests` drops it when a redirect leads to another host.
    if url.startswith(f"{hub_endpoint()}/"):
        headers |= build_hf_headers()
    return headers


def _attempt(download: Download, partial: Path) -> str | None:
    """Add to the partial file. Return a problem that may be temporary, or None once the file is whole."""
    bytes_here = partial.stat().st_size
    headers = _headers(download.url, bytes_here)
    try:
        with requests.get(download.url, headers=headers, stream=True, timeout=STALL_SECONDS) as response:
            if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and bytes_here:
                return None  # No bytes come after those that are here.
            if response.status_code not in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
                return _wait_or_raise(download, response)
            blocks = response.iter_content(_BLOCK_BYTES)
            first_block = next(blocks, b"")
            if response.headers.get("Content-Type", "").startswith("text/html") or _WEB_PAGE.match(
                first_block
            ):
                return "the server sent a web page in place of the file"
            # A server that ignores the range sends the file from its start.
            start = bytes_here if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
            length = response.headers.get("Content-Length")
            total = start + int(length) if length else None
            _receive(download, chain([first_block], blocks), partial, start, total)
    except requests.RequestException as error:
        return f"the connection failed ({type(error).__name__})"
    return None


def _wait_or_raise(download: Download, response: requests.Response) -> str:
    """Raise if the server has refused for good. Otherwise wait as long as it asks, and return its answer."""
    answer = f"the server answered {response.status_code} {response.reason}"
    if response.status_code == HTTPStatus.NOT_FOUND:
        raise NotFoundError(f"Cannot download {download.url}: {answer}.")
    if not is_temporary(response.status_code):
        raise SimonError(f"Cannot download {download.url}: {answer}.")
    seconds = response.headers.get("Retry-After", "")
    if seconds.isdecimal():
        time.sleep(min(int(seconds), STALL_SECONDS))
    return answer


def _receive(
    download: Download, blocks: Iterable[bytes], partial: Path, start: int, total: int | None
) -> None:
    with partial.open("ab") as file, progress_bar(download.name, total, "B", done=start) as bar:
        file.truncate(start)
        for block in blocks:
            bar.update(file.write(block))
            if max(total or 0, bar.n) > _MOST_BYTES:
                raise SimonError(
                    f"{download.url} is larger than {_MOST_BYTES / 1e9:.0f} GB, so it is not ours."
                )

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
# Waits between attempts that bring no new bytes.
RETRY_SECONDS = (1, 2, 4, 8)
_MOST_BYTES = 40 * 10**9
_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


class NotFoundError(SimonError):
    """The server has no such file."""


def may_pass(status: int) -> bool:
    """Return whether a server that answers with this status may yet send the file."""
    return status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.ACCEPTED) or status >= 500


def fetch(download: Download, destination: Path, md5: str | None = None) -> None:
    """Write `destination` whole or not at all, going on from whatever an earlier call left beside it."""
    if destination.exists():
        return
    part = destination.with_name(f"{destination.name}.part")
    part.parent.mkdir(parents=True, exist_ok=True)
    part.touch()
    furthest, waits = part.stat().st_size, list(RETRY_SECONDS)
    while problem := _attempt(download, part):
        if (size := part.stat().st_size) > furthest:
            furthest, waits = size, list(RETRY_SECONDS)
        if not waits:
            raise SimonError(f"Cannot download {download.url}: {problem}.")
        time.sleep(waits.pop(0))
    if download.sha256:
        _check(download, part, "SHA-256", download.sha256)
    if md5:
        _check(download, part, "MD5", md5)
    part.replace(destination)


def _check(download: Download, part: Path, algorithm: str, published: str) -> None:
    with part.open("rb") as file:
        found = hashlib.file_digest(file, algorithm.replace("-", "").lower()).hexdigest()
    if found != published:
        part.unlink()
        raise SimonError(f"{download.url} has the {algorithm} {found}, not {published}. It was discarded.")


def _headers(url: str, have: int) -> dict[str, str]:
    headers = {"Accept-Encoding": "identity"}
    if have:
        headers["Range"] = f"bytes={have}-"
    # Only the hub gets the user's token. `requests` drops it when a redirect leads to another host.
    if url.startswith(f"{hub_endpoint()}/"):
        headers |= build_hf_headers()
    return headers


def _attempt(download: Download, part: Path) -> str | None:
    """Add to `part`. Returns a problem that may pass, or None when the file is whole."""
    have = part.stat().st_size
    headers = _headers(download.url, have)
    try:
        with requests.get(download.url, headers=headers, stream=True, timeout=STALL_SECONDS) as response:
            status = response.status_code
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and have:
                return None
            answer = f"the server answered {status} {response.reason}"
            if may_pass(status):
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    time.sleep(min(int(asked), STALL_SECONDS))
                return answer
            if status not in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
                kind = NotFoundError if status == HTTPStatus.NOT_FOUND else SimonError
                raise kind(f"Cannot download {download.url}: {answer}.")
            blocks = response.iter_content(2**16)
            first = next(blocks, b"")
            if response.headers.get("Content-Type", "").startswith("text/html") or _PAGE.match(first):
                return "the server sent a web page in place of the file"
            start = have if status == HTTPStatus.PARTIAL_CONTENT else 0
            length = response.headers.get("Content-Length")
            _receive(download, chain([first], blocks), part, start, start + int(length) if length else None)
    except requests.RequestException as error:
        return f"the connection failed ({type(error).__name__})"
    return None


def _receive(download: Download, blocks: Iterable[bytes], part: Path, start: int, total: int | None) -> None:
    with part.open("ab") as file, progress_bar(download.name, total, "B", done=start) as bar:
        file.truncate(start)
        for block in blocks:
            bar.update(file.write(block))
            if max(total or 0, bar.n) > _MOST_BYTES:
                raise SimonError(
                    f"{download.url} is larger than {_MOST_BYTES / 1e9:.0f} GB, so it is not ours."
                )

"""One resumable, checked HTTP download."""

import re
import time
from collections.abc import Iterable
from http import HTTPStatus
from itertools import chain
from pathlib import Path

import requests

from simon.errors import SimonError
from simon.files import sha256
from simon.inputs.sources import Download
from simon.progress import progress_bar

STALL_SECONDS = 60
# Waits between attempts that bring no new bytes.
RETRY_SECONDS = (1, 2, 4, 8)
_MOST_BYTES = 40 * 10**9
_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


class NotFoundError(SimonError):
    """The server has no such file."""


def fetch(download: Download, destination: Path) -> None:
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
    if download.sha256 and (found := sha256(part)) != download.sha256:
        part.unlink()
        raise SimonError(f"{download.url} has the SHA-256 {found}, not {download.sha256}. It was discarded.")
    part.replace(destination)


def _attempt(download: Download, part: Path) -> str | None:
    """Add to `part`. Returns a problem that may pass, or None when the file is whole."""
    have = part.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with requests.get(download.url, headers=headers, stream=True, timeout=STALL_SECONDS) as response:
            status = response.status_code
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and have:
                return None
            answer = f"the server answered {status} {response.reason}"
            if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.ACCEPTED) or status >= 500:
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
            start, length = (
                have * (status == HTTPStatus.PARTIAL_CONTENT),
                response.headers.get("Content-Length"),
            )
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

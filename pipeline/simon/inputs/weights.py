"""Finds or downloads a checkpoint. All workspaces share one cache."""

import os
import re
from pathlib import Path

import requests
from huggingface_hub import constants, try_to_load_from_cache
from platformdirs import user_cache_path

from simon.errors import SimonError
from simon.files import locked, sha256
from simon.inputs.sources import Download, HubFile, Source, Weights
from simon.inputs.transfer import STALL_SECONDS, NotFoundError, fetch


def locate_weights(root: Path, weights: Weights) -> Path:
    if isinstance(weights.origin, Source):
        if not (path := root / weights.origin.path).is_file():
            raise SimonError(f"There is no file {weights.origin.path}.")
        return path
    cache = Path(os.environ.get("SIMON_CACHE") or user_cache_path("simon")) / weights.key
    return _cached(weights.origin, cache) or _download(weights.origin, cache)


def _cached(file: HubFile, cache: Path) -> Path | None:
    for name in file.names:
        in_hub_cache = try_to_load_from_cache(file.repository, name, revision=file.revision)
        for path in (cache / name, *([Path(in_hub_cache)] if isinstance(in_hub_cache, str) else [])):
            if path.exists() and file.sha256 in (None, sha256(path)):
                return path
    return None


def _download(file: HubFile, cache: Path) -> Path:
    # The hub's own client starts again after a kill.
    if constants.HF_HUB_OFFLINE:
        raise SimonError(f"{file.repository} is in no cache, and HF_HUB_OFFLINE is set.")
    with locked(cache / ".lock"):
        if path := _cached(file, cache):
            return path
        for name in file.names:
            (cache / name).unlink(missing_ok=True)
            checksum = file.sha256 or _stated_checksum(file.url(name))
            try:
                fetch(Download(name=file.repository, url=file.url(name), sha256=checksum), cache / name)
            except NotFoundError:
                continue
            return cache / name
    raise SimonError(f"{file.repository} has no {' or '.join(file.names)}.")


def _stated_checksum(url: str) -> str | None:
    """The SHA-256 that the hub gives for a large file."""
    try:
        headers = requests.head(url, timeout=STALL_SECONDS).headers
    except requests.RequestException as error:
        raise SimonError(f"Cannot reach {url}: the connection failed ({type(error).__name__}).") from None
    stated = re.search("[0-9a-f]{64}", headers.get("X-Linked-Etag") or headers.get("ETag", ""))
    return stated[0] if stated else None

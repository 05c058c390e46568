"""Finds or downloads a checkpoint. All workspaces share one cache."""

import os
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import constants, try_to_load_from_cache
from platformdirs import user_cache_path

from simon.artifacts.downloads.hub import has_file, stated_sha256
from simon.artifacts.downloads.transfer import NotFoundError, fetch
from simon.artifacts.sources import Download, Source, Weights
from simon.core.errors import SimonError
from simon.core.files import locked, sha256
from simon.networks.catalogue import OPEN_CLIP
from simon.networks.hub_file import HubFile


def locate_weights(root: Path, weights: Weights) -> Path:
    if isinstance(weights.origin, Source):
        if not (path := root / weights.origin.path).is_file():
            raise SimonError(f"There is no file {weights.origin.path}.")
        return path
    return _cached(file := _on_hub(weights.origin), _cache(weights)) or _download(file, _cache(weights))


def needs_download(weights: Weights) -> bool:
    return isinstance(weights.origin, HubFile) and not any(_copies(_on_hub(weights.origin), _cache(weights)))


def check_obtainable(weights: Weights) -> None:
    """Raise what can be known of published weights without their download."""
    assert isinstance(weights.origin, HubFile)
    file = _on_hub(weights.origin)
    _require_network(file)
    if not any(has_file(file.url(name)) for name in file.names):
        raise _absent(file)


def _on_hub(file: HubFile) -> HubFile:
    if not file.repository.startswith(OPEN_CLIP):
        return file
    from simon.networks.backbones.clip_towers import describe

    name = file.repository.removeprefix(OPEN_CLIP)
    repository, _, file_name = describe(*name.split("/"))[1].get("hf_hub", "").rpartition("/")
    if not repository:
        raise SimonError(f"open_clip has no copy of {name} on Hugging Face.")
    return HubFile(repository=repository, names=(file_name,) if file_name else file.names)


def cache_folder() -> Path:
    return Path(os.environ.get("SIMON_CACHE") or user_cache_path("simon")).absolute()


def _cache(weights: Weights) -> Path:
    return cache_folder() / weights.key


def _copies(file: HubFile, cache: Path) -> Iterator[Path]:
    for name in file.names:
        in_hub_cache = try_to_load_from_cache(file.repository, name, revision=file.revision)
        paths = (cache / name, *([Path(in_hub_cache)] if isinstance(in_hub_cache, str) else []))
        yield from (path for path in paths if path.exists())


def _cached(file: HubFile, cache: Path) -> Path | None:
    return next(
        (path for path in _copies(file, cache) if not file.sha256 or file.sha256 == sha256(path)), None
    )


def _require_network(file: HubFile) -> None:
    if constants.HF_HUB_OFFLINE:
        raise SimonError(f"{file.repository} is in no cache, and HF_HUB_OFFLINE is set.")


def _download(file: HubFile, cache: Path) -> Path:
    # The hub's own client would start again after a kill, so it is asked only for the checksum.
    _require_network(file)
    with locked(cache / ".lock"):
        if path := _cached(file, cache):
            return path
        for name in file.names:
            (cache / name).unlink(missing_ok=True)
            url = file.url(name)
            try:
                checksum = file.sha256 or stated_sha256(url)
                fetch(Download(name=file.repository, url=url, sha256=checksum), cache / name)
            except NotFoundError:
                continue
            return cache / name
    raise _absent(file)


def _absent(file: HubFile) -> SimonError:
    return SimonError(f"{file.repository} has no {' or '.join(file.names)}: the hub answered 404 Not Found.")

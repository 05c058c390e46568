"""Finds or downloads a checkpoint. All workspaces share one cache.

Most jobs find their weights in that cache, so the hub's client and `requests` are imported only on demand.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from platformdirs import user_cache_path

from simon.artifacts.sources import Download, Source, Weights
from simon.core.errors import SimonError
from simon.core.files import locked, sha256
from simon.networks.catalogue import OPEN_CLIP
from simon.networks.hub_file import HubFile


def locate_weights(root: Path, weights: Weights) -> Path:
    """Return the file of these weights, after any download. It matches their checksum, if they have one."""
    if isinstance(weights.origin, Source):
        path = root / weights.origin.path
        if not path.is_file():
            raise SimonError(f"There is no file {weights.origin.path}.")
        return path
    file = _on_hub(weights.origin)
    cache = _cache_of(weights)
    return _intact_copy(file, cache) or _download(file, cache)


def needs_download(weights: Weights) -> bool:
    if isinstance(weights.origin, Source):
        return False
    return not any(_copies(_on_hub(weights.origin), _cache_of(weights)))


def check_obtainable(weights: Weights) -> None:
    """Raise if the hub will not give these published weights. Nothing is downloaded."""
    from simon.artifacts.downloads.hub import has_file, require_network

    assert isinstance(weights.origin, HubFile)
    file = _on_hub(weights.origin)
    require_network(file.repository)
    if not any(has_file(file.url(name)) for name in file.names):
        raise _absent(file)


def _on_hub(file: HubFile) -> HubFile:
    """Return the file with its real repository, which for some of CLIP's weights only open_clip knows."""
    if not file.repository.startswith(OPEN_CLIP):
        return file
    from simon.networks.backbones.clip_towers import describe

    name = file.repository.removeprefix(OPEN_CLIP)
    architecture, pretrained = name.split("/")
    _, recipe = describe(architecture, pretrained)
    # open_clip writes `owner/repository/file`, and leaves the file out if it has the usual name.
    repository, _, file_name = recipe.get("hf_hub", "").rpartition("/")
    if not repository:
        raise SimonError(f"open_clip has no copy of {name} on Hugging Face.")
    return HubFile(repository=repository, names=(file_name,) if file_name else file.names)


def cache_folder() -> Path:
    return Path(os.environ.get("SIMON_CACHE") or user_cache_path("simon")).absolute()


def _cache_of(weights: Weights) -> Path:
    return cache_folder() / weights.key


def _copies(file: HubFile, cache: Path) -> Iterator[Path]:
    """Yield the file's copies in our cache and in that of the hub's client."""
    for name in file.names:
        if (cache / name).exists():
            yield cache / name
        from huggingface_hub import try_to_load_from_cache

        in_hub_cache = try_to_load_from_cache(file.repository, name, revision=file.revision)
        if isinstance(in_hub_cache, str) and Path(in_hub_cache).exists():
            yield Path(in_hub_cache)


def _intact_copy(file: HubFile, cache: Path) -> Path | None:
    for path in _copies(file, cache):
        if not file.sha256 or sha256(path) == file.sha256:
            return path
    return None


def _download(file: HubFile, cache: Path) -> Path:
    # The hub's own client would start again after a kill, so it is asked only for the checksum.
    from simon.artifacts.downloads.hub import require_network, stated_sha256
    from simon.artifacts.downloads.transfer import NotFoundError, fetch

    require_network(file.repository)
    with locked(cache / ".lock"):
        if path := _intact_copy(file, cache):  # Another job has downloaded it in the meantime.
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

"""Gives each source its key, and remembers it in data/inputs.json.

Files as they were downloaded keep the download's key. Any others are keyed by content. A source
that is wholly absent keeps its recorded key, so that a clone can plan from pulled artifacts alone.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from simon.artifacts.sources import WEIGHTS_PREFIX, Source, Weights, content_key
from simon.core.errors import MissingInputError, SimonError
from simon.core.files import digest, lock_path, locked, read_json, sha256, stamp, write_json

RECEIPTS = "data/inputs.json"
PULLED_RECEIPTS = "data/tracked/plan/inputs.json"
_HASHES = "data/.hashes"
_MOST_SIGNAL_FILES = 32
_BYTES_WORTH_A_NOTICE = 2**31


class _Hashed(NamedTuple):
    stamp: str  # the file's size and times when it was hashed
    sha256: str


def _size(file_stamp: str) -> int:
    return int(file_stamp.split()[0])


def _read(path: Path) -> dict[str, Any]:
    return dict(read_json(path)) if path.exists() else {}


class Receipts:
    """Reads and writes data/inputs.json.

    Nothing is kept in memory, since a download may end while a notebook has the workspace open.
    """

    def __init__(self, root: Path) -> None:
        self.root = root

    @property
    def entries(self) -> dict[str, Any]:
        return _read(self.root / PULLED_RECEIPTS) | _read(self.root / RECEIPTS)

    def only_pulled(self) -> set[str]:
        """Return the names of the sources that this workspace knows of, and has never had."""
        return _read(self.root / PULLED_RECEIPTS).keys() - _read(self.root / RECEIPTS).keys()

    def identify(self, source: Source) -> Source:
        """Return the source with its key."""
        hashes = self.hashes(source)
        entry = self.entries.get(source.name, {})
        if hashes:
            updated = entry | self._describe(source, hashes, entry.get("download"))
            if updated != entry:
                self._record(source.name, updated)
            entry = updated
        key = entry.get("names_key" if source.names_only else "key", source.download_key)
        # The first release recorded a single signal.
        signal_keys = entry.get("signals", [entry.get("signal", key)])
        simulated = entry.get("simulated", source.simulated)
        return source.model_copy(
            update={"key": key, "simulated": simulated, "signal_keys": tuple(signal_keys)}
        )

    def _describe(
        self, source: Source, hashes: dict[str, str], download: dict[str, Any] | None
    ) -> dict[str, Any]:
        """Return the entry for files that are present. `download` is the record of their download, if any."""
        key = content_key(hashes, source.simulated)
        if source.listing:
            key = digest(key, source.listing)
        names_key = digest(list(hashes))
        if download and not source.simulated and hashes.keys() == download["files"].keys():
            names_key = download["key"]
            if hashes == download["files"]:
                key = download["key"]
        return {
            "key": key,
            "names_key": names_key,
            "simulated": source.simulated,
            "signals": self._signals(source, hashes),
            "file_count": len(hashes),
        }

    def count_files(self, source: Source) -> int | None:
        """Return how many files the source has or, if it is absent, last had. None means not known."""
        if hashes := self.hashes(source):
            return len(hashes)
        last_count: int | None = self.entries.get(source.name, {}).get("file_count")
        return last_count

    def _signals(self, source: Source, hashes: dict[str, str]) -> list[str]:
        """Return the hashes of the largest files. They are the same for a renamed copy."""
        remembered = self._remembered_hashes(source)
        largest_first = sorted(hashes, key=lambda name: -_size(remembered[name].stamp))
        # A listing has sidecars too, which subjects may well share.
        count = 1 if source.listing else _MOST_SIGNAL_FILES
        return [hashes[name] for name in largest_first[:count]]

    def record_download(self, source: Source, hashes: dict[str, str]) -> None:
        self._record(source.name, {"download": {"key": source.download_key, "files": hashes}})

    def pinned_repositories(self) -> list[str]:
        """Return the repositories whose weights `pin` has seen."""
        return [name for name, entry in self._weights_entries().items() if "sha256" in entry]

    def local_weights(self) -> list[str]:
        """Return the files of weights that params.yaml has ever named."""
        return [name for name, entry in self._weights_entries().items() if "sha256" not in entry]

    def _weights_entries(self) -> dict[str, Any]:
        entries = self.entries.items()
        return {
            name.removeprefix(WEIGHTS_PREFIX): entry
            for name, entry in entries
            if name.startswith(WEIGHTS_PREFIX)
        }

    def pinned_checksum(self, weights: Weights | None) -> str | None:
        """Return the checksum that `pin` holds these weights to, if it has seen them."""
        if weights is None or isinstance(weights.origin, Source) or weights.origin.sha256:
            return None
        checksum: str | None = self._weights_entries().get(weights.origin.repository, {}).get("sha256")
        return checksum

    def pin(self, repository: str, checksum: str, path: Path) -> None:
        """Hold the workspace to the first weights that it had from a repository with no known checksum.

        Such weights are keyed by name, so other ones would be mistaken for them.
        """
        name = WEIGHTS_PREFIX + repository
        first = self.entries.get(name, {}).get("sha256")
        if first is None:
            self._record(name, {"sha256": checksum})
        elif first != checksum:
            raise SimonError(
                f"{path} is not the file that this workspace's artifacts were made with (SHA-256 {first}). "
                "Put that one back, or name this one as `weights` in params.yaml, "
                "which gives it artifacts of its own."
            )

    def subjects(self, dataset: str, present: list[str] | None = None) -> list[str]:
        """Return the subjects that are present, and record them. Without any, return the last recorded."""
        name = f"{dataset}/subjects"
        recorded = list(self.entries.get(name, {}).get("names", []))
        if present and present != recorded:
            self._record(name, {"names": present})
        return present or recorded

    def remember(self, name: str, facts: dict[str, Any]) -> None:
        """Record facts of a data set, for when its inputs are absent."""
        if self.entries.get(name) != facts:
            self._record(name, facts)

    def was_downloaded(self, name: str) -> bool:
        return "download" in self.entries.get(name, {})

    def _record(self, name: str, entry: dict[str, Any]) -> None:
        with locked(lock_path(self.root, "inputs")):
            write_json(self.root / RECEIPTS, _read(self.root / RECEIPTS) | {name: entry})

    def hashes(self, source: Source) -> dict[str, str]:
        """Return each file's SHA-256. A file is read again only when its size or times have changed."""
        files = source.files(self.root)
        remembered = self._remembered_hashes(source)
        try:
            stamps = {name: stamp(path) for name, path in files.items()}
            changed = [
                name for name in files if name not in remembered or remembered[name].stamp != stamps[name]
            ]
            size = sum(_size(stamps[name]) for name in changed)
            if size > _BYTES_WORTH_A_NOTICE:
                print(f"Hashing {source.path} ({size / 1e9:.1f} GB), once.", file=sys.stderr)
            if changed:
                with ThreadPoolExecutor(8) as pool:
                    checksums = pool.map(sha256, [files[name] for name in changed])
                    for name, checksum in zip(changed, checksums, strict=True):
                        remembered[name] = _Hashed(stamps[name], checksum)
                write_json(self._hashes_path(source), remembered)
        except OSError as error:
            raise MissingInputError(f"Cannot use {error.filename}: {error.strerror}.") from None
        return {name: remembered[name].sha256 for name in files}

    def _remembered_hashes(self, source: Source) -> dict[str, _Hashed]:
        return {name: _Hashed(*values) for name, values in _read(self._hashes_path(source)).items()}

    def _hashes_path(self, source: Source) -> Path:
        return self.root / _HASHES / f"{digest(source.name)}.json"


class PlanningReceipts(Receipts):
    """Looks at each source's files only once, since one plan asks about the same thousands several times."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._seen: dict[tuple[object, ...], dict[str, str]] = {}

    def hashes(self, source: Source) -> dict[str, str]:
        files = (source.name, source.path, source.pattern, source.listing)
        if files not in self._seen:
            self._seen[files] = super().hashes(source)
        return self._seen[files]

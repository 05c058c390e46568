"""Gives each source its key, and remembers it in data/inputs.json.

Files as they were downloaded keep the download's key. Any others are keyed by content. A source
that is wholly absent keeps its recorded key, so that a clone can plan from pulled artifacts alone.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from simon.artifacts.sources import Source, content_key
from simon.core.errors import MissingInputError, SimonError
from simon.core.files import digest, lock_path, locked, read_json, sha256, stamp, write_json

RECEIPTS = "data/inputs.json"
PULLED_RECEIPTS = "data/tracked/plan/inputs.json"
_HASHES = "data/.hashes"
_MOST_SIGNAL_FILES = 32
_BYTES_WORTH_A_NOTICE = 2**31


def _read(path: Path) -> dict[str, Any]:
    return dict(read_json(path)) if path.exists() else {}


class Receipts:
    """Nothing is kept in memory, since a download may end while a notebook has the workspace open."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @property
    def entries(self) -> dict[str, Any]:
        return _read(self.root / PULLED_RECEIPTS) | _read(self.root / RECEIPTS)

    def only_pulled(self) -> set[str]:
        """The sources that this workspace knows of, and has never had."""
        return _read(self.root / PULLED_RECEIPTS).keys() - _read(self.root / RECEIPTS).keys()

    def identify(self, source: Source) -> Source:
        """The source with its key."""
        hashes, entry = self.hashes(source), self.entries.get(source.name, {})
        if hashes:
            download = entry.get("download", {"files": {}})
            same_names = hashes.keys() == download["files"].keys() and not source.simulated
            as_downloaded = same_names and hashes == download["files"]
            content = content_key(hashes, source.simulated)
            found = {
                "key": download["key"]
                if as_downloaded
                else digest(content, source.listing)
                if source.listing
                else content,
                "names_key": download["key"] if same_names else digest(list(hashes)),
                "simulated": source.simulated,
                "signals": self._signals(source, hashes),
                "file_count": len(hashes),
            }
            if entry | found != entry:
                self._record(source.name, entry := entry | found)
        key = entry.get("names_key" if source.names_only else "key", source.download_key)
        known = {
            "simulated": entry.get("simulated", source.simulated),
            "signal_keys": tuple(entry.get("signals", [entry.get("signal", key)])),
        }
        return source.model_copy(update={"key": key, **known})

    def count_files(self, source: Source) -> int | None:
        """Return how many files the source has or, if it is absent, last had. None means not known."""
        count: int | None = len(source.files(self.root)) or self.entries.get(source.name, {}).get(
            "file_count"
        )
        return count

    def _signals(self, source: Source, hashes: dict[str, str]) -> list[str]:
        """Return the hashes of the largest files. A listing has sidecars too, so it gives only one."""
        known = _read(self._memory(source))
        by_size = sorted(hashes, key=lambda name: -int(known[name][0].split()[0]))
        return [hashes[name] for name in by_size[: 1 if source.listing else _MOST_SIGNAL_FILES]]

    def _memory(self, source: Source) -> Path:
        return self.root / _HASHES / f"{digest(source.name)}.json"

    def record_download(self, source: Source, hashes: dict[str, str]) -> None:
        self._record(source.name, {"download": {"key": source.download_key, "files": hashes}})

    def pin(self, name: str, found: str, path: Path) -> None:
        """Weights with no known checksum are keyed by name, so a workspace keeps to its first ones."""
        if (first := self.entries.get(name, {}).get("sha256")) is None:
            self._record(name, {"sha256": found})
        elif first != found:
            raise SimonError(
                f"{path} is not the file that this workspace's artifacts were made with (SHA-256 {first}). "
                "Put that one back, or name this one as `weights` in params.yaml, "
                "which gives it artifacts of its own."
            )

    def subjects(self, dataset: str, present: list[str] | None = None) -> list[str]:
        """Those that were last present, for when the inputs are not."""
        recorded = list(self.entries.get(name := f"{dataset}/subjects", {}).get("names", []))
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
        """Each file's SHA-256. A file is read again only when its size or times have changed."""
        files = source.files(self.root)
        memory = self._memory(source)
        known = _read(memory)
        try:
            stamps = {name: stamp(path) for name, path in files.items()}
            if changed := [name for name in files if known.get(name, [None])[0] != stamps[name]]:
                if (size := sum(int(stamps[name].split()[0]) for name in changed)) > _BYTES_WORTH_A_NOTICE:
                    print(f"Hashing {source.path} ({size / 1e9:.1f} GB), once.", file=sys.stderr)
                with ThreadPoolExecutor(8) as pool:
                    hashes = pool.map(sha256, [files[name] for name in changed])
                    known |= {
                        name: [stamps[name], hash_] for name, hash_ in zip(changed, hashes, strict=True)
                    }
                write_json(memory, known)
        except OSError as error:
            raise MissingInputError(f"Cannot use {error.filename}: {error.strerror}.") from None
        return {name: known[name][1] for name in files}

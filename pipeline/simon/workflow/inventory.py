"""What a workspace stores, what each artifact was made from, and whether it could be made again."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from simon.artifacts.artifact import Artifact, with_ancestors
from simon.artifacts.records import DONE, DONE_COPY, read_record
from simon.artifacts.sources import Source, Weights
from simon.config.settings import DatasetSettings
from simon.core.errors import SimonError
from simon.core.files import digest
from simon.datasets.dataset import Dataset
from simon.datasets.registry import DATASETS
from simon.networks.catalogue import BACKBONES, NETWORKS
from simon.stages import STAGES
from simon.stages.plan import Plan


def stored_folders(root: Path, within: str = "data") -> list[Path]:
    found = (path for stage in STAGES for path in sorted(root.glob(f"{within}/{stage}/*")))
    return [
        path
        for path in found
        if re.fullmatch("[0-9a-f]{16}", path.name) and path.is_dir() and any(path.iterdir())
    ]


def record_name(folder: Path) -> str:
    """Snakemake may have deleted done.json, which the next job restores from its copy."""
    return DONE if (folder / DONE).exists() else DONE_COPY


class Inventory:
    """It goes by each artifact's own record, so it also knows those that params.yaml no longer plans."""

    def __init__(self, plan: Plan, planned: Iterable[Artifact], damaged: Collection[str] = ()) -> None:
        self.plan, self.root = plan, plan.root
        self._planned = with_ancestors(planned)
        self.folders = {folder.name: folder for folder in stored_folders(self.root)}
        self.recipes: dict[str, Any] = {key: artifact.recipe for key, artifact in self._planned.items()}
        self.unreadable: set[str] = set()
        for key, folder in self.folders.items():
            try:
                record = read_record(folder, record_name(folder), only=DONE)
                self.recipes |= {key: record["recipe"], **record.get("unstored_inputs", {})}
            except SimonError:
                self.unreadable.add(key)
        self._sound = self.folders.keys() - self.unreadable - set(damaged)
        self.can_be_rebuilt = cache(self._can_be_rebuilt)

    def lineage(self, keys: Iterable[str]) -> set[str]:
        """Return these keys, and those of all that their artifacts were made from."""
        found, waiting = set[str](), list(keys)
        while waiting:
            if (key := waiting.pop()) not in found:
                found.add(key)
                waiting += self.recipes[key]["inputs"].values() if key in self.recipes else []
        return found

    def _can_be_rebuilt(self, key: str) -> bool:
        """Return whether each of its inputs is present, is a sound artifact, or can be rebuilt."""
        if key not in self.recipes:
            return False
        return all(
            part in self._present or part in self._sound or self.can_be_rebuilt(part)
            for part in self.recipes[key]["inputs"].values()
        )

    @cached_property
    def _present(self) -> set[str]:
        """The keys of the recordings, images, code and weights that are here, and of published weights."""
        receipts = self.plan.receipts
        published = [*NETWORKS.values(), *(backbone.file for backbone in BACKBONES.values())]
        keys = {Weights(network="", origin=file, choices="").key for file in published if file}
        sources = [source for artifact in self._planned.values() for source in artifact.sources.values()]
        keys |= {plugin.key for artifact in self._planned.values() for plugin in artifact.plugins.values()}
        for name, entry in receipts.entries.items():
            if name.startswith("weights/") and "sha256" in entry:  # published, and pinned at its first use
                keys.add(digest(name.removeprefix("weights/")))
            elif name.startswith("weights/"):
                sources.append(Source(name=name, path=str(Path(name.removeprefix("weights/")).expanduser())))
        for dataset in self._datasets():
            sources += _sources_of(dataset)
        for source in set(sources):
            with suppress(SimonError):
                if source.files(self.root):
                    keys.add(receipts.identify(source).key)
        return keys

    def _datasets(self) -> Iterator[Dataset]:
        """Yield the one of params.yaml, and any other that has a folder."""
        yield self.plan.dataset
        for name, kind in DATASETS.items():
            if name != self.plan.dataset.name and (self.root / "data/inputs" / name).exists():
                yield kind(DatasetSettings.model_validate({"name": name}), self.plan.receipts)


def _sources_of(dataset: Dataset) -> list[Source]:
    """Return those that can be listed. Files with faults count as absent."""
    sources: list[Source] = []
    with suppress(SimonError):
        sources += dataset.image_sources().values()
        for subject in dataset.subjects():
            with suppress(SimonError):
                sources += dataset.eeg_sources(subject).values()
    return sources

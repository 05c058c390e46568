"""What a workspace stores, what each artifact was made from, and whether it could be made again."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from simon.artifacts.artifact import KEY_PATTERN, Artifact, with_ancestors
from simon.artifacts.records import DONE, DONE_COPY, read_record
from simon.artifacts.sources import Source, published_key, weights_source
from simon.config.settings import DatasetSettings
from simon.core.errors import SimonError
from simon.core.files import digest
from simon.datasets.dataset import Dataset
from simon.datasets.registry import DATASETS
from simon.networks.catalogue import BACKBONES, NETWORKS
from simon.stages import STAGES
from simon.stages.plan import Plan


def stored_folders(root: Path, within: str = "data") -> list[Path]:
    """Return the folder of every artifact that is stored, whether or not it is sound."""
    folders = []
    for stage in STAGES:
        for path in sorted(root.glob(f"{within}/{stage}/*")):
            if re.fullmatch(KEY_PATTERN, path.name) and path.is_dir() and any(path.iterdir()):
                folders.append(path)
    return folders


def record_name(folder: Path) -> str:
    """Return the record to read. Snakemake may have deleted done.json, but not its copy."""
    return DONE if (folder / DONE).exists() else DONE_COPY


class Inventory:
    """Each artifact's own record is read, so those that params.yaml no longer plans are known too."""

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
        visited: set[str] = set()
        waiting = list(keys)
        while waiting:
            key = waiting.pop()
            if key not in visited and key in self.recipes:
                waiting += self.recipes[key]["inputs"].values()
            visited.add(key)
        return visited

    def _can_be_rebuilt(self, key: str) -> bool:
        """Return whether each of its inputs is present, is a sound artifact, or can be rebuilt."""
        if key not in self.recipes:
            return False
        return all(
            input_key in self._present or input_key in self._sound or self.can_be_rebuilt(input_key)
            for input_key in self.recipes[key]["inputs"].values()
        )

    @cached_property
    def _present(self) -> set[str]:
        """The keys of the recordings, images, plug-ins and weights that are here or are published."""
        receipts = self.plan.receipts
        published = [*NETWORKS.values(), *(backbone.file for backbone in BACKBONES.values())]
        keys = {published_key(file) for file in published if file}
        keys |= {digest(repository) for repository in receipts.pinned_repositories()}
        sources = {weights_source(file) for file in receipts.local_weights()}
        for artifact in self._planned.values():
            keys |= {plugin.key for plugin in artifact.plugins.values()}
            sources.update(artifact.sources.values())
        for dataset in self._datasets():
            sources.update(_sources_of(dataset))
        for source in sources:
            with suppress(SimonError):
                if source.files(self.root):
                    keys.add(receipts.identify(source).key)
        return keys

    def _datasets(self) -> Iterator[Dataset]:
        """Yield the data set of params.yaml, and any other that has a folder."""
        yield self.plan.dataset
        for name, dataset_class in DATASETS.items():
            if name != self.plan.dataset.name and (self.root / "data/inputs" / name).exists():
                yield dataset_class(DatasetSettings.model_validate({"name": name}), self.plan.receipts)


def _sources_of(dataset: Dataset) -> list[Source]:
    """Return the data set's sources that can be listed. Files with faults count as absent."""
    sources: list[Source] = []
    with suppress(SimonError):
        sources += dataset.image_sources().values()
        for subject in dataset.subjects():
            with suppress(SimonError):
                sources += dataset.eeg_sources(subject).values()
    return sources

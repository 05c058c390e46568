"""What planning reads from a workspace: params.yaml, the data set's files, weights and plug-ins."""

from functools import cache
from pathlib import Path

from simon.artifacts.code import plan_encoder, plan_plugin
from simon.artifacts.downloads.architectures import Architectures
from simon.artifacts.receipts import PlanningReceipts
from simon.artifacts.sources import Source, Weights, weights_source
from simon.config.params import Params
from simon.config.settings import DatasetSettings
from simon.datasets.dataset import Dataset
from simon.datasets.registry import DATASETS, check_dataset_settings
from simon.networks.hub_file import HubFile


class Inputs:
    """All plans of a workspace share one of these, so that thousands of runs read each input once."""

    def __init__(self, root: Path) -> None:
        self.params = Params(root, check_dataset_settings)
        self.receipts = PlanningReceipts(root)
        self.architectures = Architectures(self.receipts)
        self._datasets: dict[str, Dataset] = {}
        self._identify = cache(self.receipts.identify)
        self.eeg_sources = cache(self._eeg_sources)
        self.subjects = cache(lambda dataset: dataset.subjects())
        self.count_training_images = cache(lambda dataset: dataset.count_training_images())
        self.encoder = cache(lambda name: plan_encoder(root, name, self.receipts))
        self.plugin = cache(lambda name: plan_plugin(root, name))

    def dataset(self, settings: DatasetSettings) -> Dataset:
        description = settings.model_dump_json()
        if description not in self._datasets:
            self._datasets[description] = DATASETS[settings.name](settings, self.receipts)
        return self._datasets[description]

    def image_sources(self, dataset: Dataset) -> dict[str, Source]:
        return self._with_keys(dataset.image_sources())

    def published_weights(
        self, network: str, published: HubFile, section: str, local_file: str | None, alternative: str = ""
    ) -> Weights:
        """Return a published network's weights, or the file that `<section>.weights` names in their place."""
        choices = (
            f"Get {published.names[0]} of {published.repository} from Hugging Face, "
            f"and name the file as `{section}.weights` in params.yaml. {alternative}"
        ).strip()
        if local_file:
            return self.local_weights(network, local_file, choices)
        return Weights(network=network, origin=published, choices=choices)

    def local_weights(self, network: str, file: str, choices: str) -> Weights:
        """Return a file that the user brought, which is keyed by its content."""
        return Weights(network=network, origin=self._identify(weights_source(file)), choices=choices)

    def _eeg_sources(self, dataset: Dataset, subject: str) -> dict[str, Source]:
        return self._with_keys(dataset.eeg_sources(subject))

    def _with_keys(self, sources: dict[str, Source]) -> dict[str, Source]:
        return {label: self._identify(source) for label, source in sources.items()}

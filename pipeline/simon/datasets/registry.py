"""The data sets, by the name that `dataset.name` gives them."""

from simon.config.settings import Settings
from simon.core.errors import SimonError, suggestion
from simon.datasets.dataset import Dataset
from simon.datasets.lab.dataset import BidsDataset, TableDataset
from simon.datasets.things_eeg2.dataset import PreprocessedThingsEEG2, RawThingsEEG2

DATASETS: dict[str, type[Dataset]] = {
    "things-eeg2": RawThingsEEG2,
    "things-eeg2-preprocessed": PreprocessedThingsEEG2,
    "recordings": TableDataset,
    "bids": BidsDataset,
}


def check_dataset_settings(settings: Settings) -> None:
    """Raise if the settings name no data set, or do not fit the one that they name."""
    name = settings.dataset.name
    if name not in DATASETS:
        raise SimonError(f"dataset.name: {name!r} is not a choice. {suggestion(name, DATASETS)}")
    DATASETS[name].check_settings(settings)

"""The data sets that `dataset.name` can choose."""

from pkgutil import resolve_name

from simon.config.settings import Settings
from simon.core.errors import SimonError, suggestion
from simon.datasets.dataset import Dataset

# A new data set adds its line here.
_CLASSES = (
    "simon.datasets.things_eeg2.dataset:RawThingsEEG2",
    "simon.datasets.things_eeg2.dataset:PreprocessedThingsEEG2",
    "simon.datasets.lab.dataset:TableDataset",
    "simon.datasets.lab.dataset:BidsDataset",
)
DATASETS: dict[str, type[Dataset]] = {dataset.name: dataset for dataset in map(resolve_name, _CLASSES)}


def check_dataset_settings(settings: Settings) -> None:
    """Raise if the settings name no data set, or do not fit the one that they name."""
    name = settings.dataset.name
    if name not in DATASETS:
        raise SimonError(f"dataset.name: {name!r} is not a choice. {suggestion(name, DATASETS)}")
    DATASETS[name].check_settings(settings)

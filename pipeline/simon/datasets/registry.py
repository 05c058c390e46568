"""The data sets, by the name that `dataset.name` gives them."""

from simon.datasets.dataset import Dataset
from simon.datasets.lab.dataset import BidsDataset, TableDataset
from simon.datasets.things_eeg2.dataset import PreprocessedThingsEEG2, RawThingsEEG2

DATASETS: dict[str, type[Dataset]] = {
    "things-eeg2": RawThingsEEG2,
    "things-eeg2-preprocessed": PreprocessedThingsEEG2,
    "recordings": TableDataset,
    "bids": BidsDataset,
}

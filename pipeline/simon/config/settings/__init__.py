"""The schema of params.yaml. Its defaults are SIMON as released, less its leak.

Each setting is described here, on its field, or in simon.alignment.settings. After a change,
`python -m simon.config.reference` writes params.yaml and docs/settings.md again.
"""

from simon.config.settings.dataset import EVENT_COLUMNS, DatasetSettings
from simon.config.settings.embedding import Embedding
from simon.config.settings.epochs import Epochs
from simon.config.settings.foveation import Fixations, Views
from simon.config.settings.maps import Matte, Saliency
from simon.config.settings.top_level import (
    PROTOCOLS,
    STUDY_KEYS,
    Calibration,
    Grid,
    Protocol,
    Seeds,
    Settings,
    axes,
)

__all__ = [
    "EVENT_COLUMNS",
    "PROTOCOLS",
    "STUDY_KEYS",
    "Calibration",
    "DatasetSettings",
    "Embedding",
    "Epochs",
    "Fixations",
    "Grid",
    "Matte",
    "Protocol",
    "Saliency",
    "Seeds",
    "Settings",
    "Views",
    "axes",
]

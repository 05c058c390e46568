"""A saved model: a folder of safetensors and JSON. An ensemble's has a folder for each member."""

import shutil
import warnings
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import BaseModel, ValidationError
from safetensors.torch import save

from simon.alignment.assembly import Blueprint
from simon.alignment.model import Aligner
from simon.core.errors import SimonError
from simon.core.files import read_json, write_json
from simon.core.plugins.names import is_plugin
from simon.core.plugins.source import find_code
from simon.core.schema import Name
from simon.eeg.epoching import BASELINE_START, Cutting
from simon.eeg.reader_options import ReaderOptions
from simon.eeg.rejection import Limits, limits_from_json
from simon.networks.backbones.layer_names import Layer
from simon.networks.checkpoint import load_strictly, read_tensors

MODEL_FORMAT = 2
DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"
WHITENING = "whitening.safetensors"


class SavedModel(BaseModel, frozen=True):
    """The content of one model's model.json."""

    format: int = MODEL_FORMAT
    simulated: bool
    subject: str
    blueprint: Blueprint
    epoch_window: list[float]  # what is cut and whitened, of which the encoder may read less
    whitened_channels: list[str]
    sessions: list[str]  # one noise covariance for each
    layers: list[Layer]
    image_side: dict[str, Any]  # the recipes of its embeddings
    test_images: list[str]
    encoder_code: str | None  # the key of a user's own encoder's files
    # Format 1 lacks the rest, and their defaults are what it did.
    epochs_revision: int = 2
    baseline_start: float | None = BASELINE_START
    filter: list[float | None] | Literal["auto"] | None = None
    reject: float | Literal["auto"] | None = None
    limits: list[list[float | None]] = []  # of each session and whitened channel, in volts
    reader_options: dict[str, ReaderOptions] = {}  # by the suffix of the files that they were given for

    @property
    def cutting(self) -> Cutting:
        return Cutting(self.epoch_window, self.filter, self.baseline_start)

    @property
    def session_limits(self) -> list[Limits]:
        return [limits_from_json(session) for session in self.limits]


class SavedEnsemble(BaseModel, frozen=True):
    """The content of an ensemble's model.json."""

    format: int = MODEL_FORMAT
    simulated: bool
    members: list[Name]


def write_model(
    folder: Path, saved: SavedModel, weights: dict[str, torch.Tensor], covariances: np.ndarray | None
) -> None:
    """Write a model's files. `covariances` is (session, channel, channel), or None if others whitened."""
    # These are copies, since safetensors refuses tensors that share memory or are not contiguous.
    tensors = {name: value.clone(memory_format=torch.contiguous_format) for name, value in weights.items()}
    (folder / WEIGHTS).write_bytes(save(tensors, {"simulated": str(saved.simulated).lower()}))
    if covariances is not None:
        (folder / WHITENING).write_bytes(save({"covariances": torch.from_numpy(np.array(covariances))}))
    write_json(folder / DESCRIPTION, saved.model_dump() | {"format": MODEL_FORMAT})


def write_ensemble(folder: Path, members: dict[str, Path], simulated: bool) -> None:
    """Copy each member's model from its folder into a subfolder of its name."""
    for name, source in members.items():
        (folder / name).mkdir(exist_ok=True)
        for file in (DESCRIPTION, WEIGHTS, WHITENING):
            if (source / file).exists():
                shutil.copyfile(source / file, folder / name / file)
    write_json(folder / DESCRIPTION, SavedEnsemble(simulated=simulated, members=list(members)).model_dump())


def _read_description(folder: Path) -> SavedModel | SavedEnsemble:
    path = folder / DESCRIPTION
    if not path.is_file():
        raise SimonError(f"{folder} has no {DESCRIPTION}. A run that only a table needs keeps no model.")
    try:
        content = read_json(path)
        if content["format"] > MODEL_FORMAT:
            raise SimonError(f"{path} was written by a later version of this package. Upgrade it.")
        if "members" in content:  # The format has no other sign of an ensemble.
            return SavedEnsemble.model_validate(content)
        return SavedModel.model_validate(content)
    except (KeyError, TypeError, ValidationError) as error:
        raise SimonError(f"{path} does not describe a model: {error}") from None


def read_model(folder: Path) -> SavedModel:
    saved = _read_description(folder)
    if isinstance(saved, SavedEnsemble):
        raise SimonError(f"{folder} holds an ensemble within an ensemble.")
    return saved


def load_aligner(folder: Path, workspace: Path) -> Aligner:
    """Return the trained model, ready to evaluate. A user's own encoder is looked for in the workspace."""
    saved = read_model(folder)
    name = saved.blueprint.training.encoder
    code = find_code(workspace, name) if is_plugin(name) else None
    if code and saved.encoder_code not in (code.key, find_code(workspace, name, as_first_release=True).key):
        report_changed_code(name, code.is_local)
    # Drawing the initial weights must not change the caller's random numbers.
    with torch.random.fork_rng([]):
        model = saved.blueprint.assemble(code)
    load_strictly(model, read_tensors(folder / WEIGHTS), folder / WEIGHTS)
    return model.eval()


def report_changed_code(plugin: str, is_local: bool) -> None:
    """Refuse a plug-in that the user has edited since training. Another installed version only warns."""
    if is_local:
        raise SimonError(
            f"The code of {plugin} has changed since the model was trained. Put that version back."
        )
    warnings.warn(f"The model was trained with another version of {plugin}.", stacklevel=3)


def member_folders(folder: Path) -> list[Path]:
    """Return the folder of each member of an ensemble. A single model is its own only member."""
    saved = _read_description(folder)
    if isinstance(saved, SavedEnsemble):
        return [folder / name for name in saved.members]
    return [folder]

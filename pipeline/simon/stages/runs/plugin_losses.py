"""Loads the loss terms that a user has written, and checks what they return."""

from functools import partial

from torch import Tensor

from simon.alignment.losses.plugin import LossFunction
from simon.artifacts.code import load_plugin
from simon.artifacts.jobs.job import Job
from simon.core.plugins.plugin import Plugin
from simon.stages.runs.inputs import RunInputs


def load_plugin_losses(job: Job) -> dict[str, LossFunction]:
    """Return each one's function, by its name in `alignment.extra_losses`."""
    return {
        version.name: partial(_checked_loss, load_plugin(job.root, "loss", version))
        for version in RunInputs(job.artifact).losses
    }


def _checked_loss(plugin: Plugin, eeg: Tensor, images: Tensor) -> Tensor:
    loss = plugin(eeg, images)
    if not isinstance(loss, Tensor):
        raise plugin.error(f"returns a {type(loss).__name__}, and not a tensor, so it has no gradient")
    if loss.numel() != 1:
        raise plugin.error(f"returns the shape {tuple(loss.shape)}, and not a single number")
    if not loss.requires_grad and loss != 0:  # A plain zero says that the term does not apply to this batch.
        raise plugin.error("returns a number with no gradient, so it would change nothing")
    if not loss.isfinite():
        raise plugin.error(f"returns {float(loss.detach())} for a batch of {len(eeg)} pairs")
    return loss.reshape(())

"""The stage that trains a model and scores it, or that combines such runs. planning.py plans them."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from simon.alignment.schedule import Schedule, schedule_for
from simon.alignment.settings import Training
from simon.artifacts.artifact import Artifact, of_stage
from simon.eeg.rate import RATE
from simon.networks.catalogue import find_backbone
from simon.networks.encoders.catalogue import ENCODER_SPECS, EncoderSpec
from simon.stages.common.costs import TRIALS_AN_IMAGE, Seconds, images_by_split, values_in_a_trial
from simon.stages.common.stage import Stage
from simon.stages.embeddings import has_grids
from simon.stages.runs.inputs import RunInputs

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job
    from simon.stages.plan import Plan


_MEMORY_MB = 4500
_FULL_TRIAL = 63 * RATE  # the values that the times below were measured with
_RIDGE_SECONDS = 90  # with more images than features
_RIDGE_IMAGES = 3000  # With fewer, ridge is quicker.
_ADAPTER_PAIR_SECONDS = Seconds(cpu=0.02, gpu=3e-5)
_STEP_SECONDS = Seconds(cpu=0.02, gpu=0.004)  # whatever the batch
_USUAL_FEATURES = 2000  # that an encoder's last layer reads


class RunKind(StrEnum):
    TRAINED = "trained"  # one model
    CHOICE = "choice"  # the best of several candidates
    ENSEMBLE = "ensemble"
    FOLDS = "folds"  # a cross-validation's folds, pooled


class Runs(Stage):
    name = "runs"
    rule = "train_and_evaluate"
    reads = ("epochs", "trials", "fixations", "embeddings", "captions")
    shares_jobs = True

    def wanted(self, plan: "Plan") -> list[Artifact]:
        return of_stage(self.name, [plan.run(protocol, subject) for protocol, subject in plan.results()])

    def build(self, job: "Job") -> None:
        # Each kind imports its own module, since a choice and pooled folds do without torch.
        match RunKind(job.artifact.kind):
            case RunKind.TRAINED:
                from simon.stages.runs.training import train_and_evaluate as work
            case RunKind.CHOICE:
                from simon.stages.runs.combined import choose as work
            case RunKind.ENSEMBLE:
                from simon.stages.runs.combined import ensemble as work
            case RunKind.FOLDS:
                from simon.stages.runs.pooling import pool_folds as work
        work(job)

    def seconds(self, root: Path, artifact: Artifact, on_gpu: bool) -> float:
        if artifact.kind != RunKind.TRAINED:
            return 1
        settings = artifact.settings
        encoder = _encoder_spec(settings["encoder"])
        n_images = images_by_split(root, artifact)["train"]
        trial_size = values_in_a_trial(settings) / _FULL_TRIAL
        if encoder.is_closed_form:
            return 1 + _RIDGE_SECONDS * trial_size**2 * min(1, n_images / _RIDGE_IMAGES)

        repetitions = 1 if settings["average_trials"] else TRIALS_AN_IMAGE["train"]
        n_pairs = max(1, n_images * repetitions * len(settings["training_subjects"]))
        sizes = {name: settings[name] for name in Schedule._fields}
        schedule = schedule_for(Training.model_construct(**sizes), n_pairs)
        pair_seconds = Seconds(*encoder.pair_seconds).on(on_gpu) * (0.2 + 0.8 * trial_size)
        pair_seconds += _STEP_SECONDS.on(on_gpu) / schedule.batch_size
        if has_grids(RunInputs(artifact).embeddings[0]):
            pair_seconds += _ADAPTER_PAIR_SECONDS.on(on_gpu)
        return float(n_pairs * settings.get("share", 1) * schedule.epochs * pair_seconds)

    def disk_bytes(self, root: Path, artifact: Artifact) -> float:
        if artifact.kind != RunKind.TRAINED:
            sizes = [self.disk_bytes(root, run) for run in artifact.inputs.values()]
            return sum(sizes) if artifact.kind == RunKind.ENSEMBLE else max(sizes)
        settings = artifact.settings
        size = 1e5 + 8 * images_by_split(root, artifact)["test"] ** 2
        if settings["keeps_weights"]:
            width = find_backbone(settings["backbone"]).sizes.width
            is_flattened = _encoder_spec(settings["encoder"]).flattens_input
            features = values_in_a_trial(settings) if is_flattened else _USUAL_FEATURES
            size += 4 * width * (features + 3 * width)
        return size

    def memory_mb(self, root: Path, artifact: Artifact) -> int:
        return _MEMORY_MB


def _encoder_spec(name: str) -> EncoderSpec:
    """Return what estimates assume of an encoder. A plug-in is taken to be like TSConv."""
    return ENCODER_SPECS.get(name, ENCODER_SPECS["tsconv"])


STAGE = Runs()

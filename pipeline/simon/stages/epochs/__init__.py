"""The stage that cuts, cleans and whitens a subject's EEG, and averages it for each image."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.artifacts.artifact import Artifact, of_stage
from simon.config.settings import Protocol
from simon.core.errors import SimonError
from simon.stages.common.costs import (
    TRIALS_AN_IMAGE,
    Cost,
    dataset_of,
    images_by_split,
    values_in_a_trial,
)
from simon.stages.common.stage import Stage

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job
    from simon.stages.plan import Plan


class Epochs(Stage):
    name = "epochs"
    revision = 2
    rule = "cut_epochs"
    uses_device = False
    most_threads = 4
    averages = True

    def settings(
        self, plan: "Plan", protocol: Protocol, fold: int | None, calibration: dict[str, Any] | None
    ) -> dict[str, Any]:
        """Return the settings that the key covers. `Plan.epochs` explains the arguments."""
        epochs, training = plan.settings.epochs, plan.settings.training(protocol)
        window = training.window or epochs.window
        if obstacle := plan.dataset.window_obstacle(window):
            raise SimonError(f"{protocol}.window cannot be {window}, since {obstacle}.")
        # A shorter window is taken from the usual epochs, so that it needs no new ones.
        if epochs.window[0] <= window[0] and window[1] <= epochs.window[1]:
            window = epochs.window
        settings: dict[str, Any] = {
            "channels": training.channels if epochs.select_channels_first else "ALL",
            "window": window,
            **plan.dataset.epoch_settings(epochs),
        }
        if calibration:
            settings["calibration"] = calibration
        if fold:
            settings |= {"fold": fold, "folds": plan.dataset.folds}
        return settings

    def wanted(self, plan: "Plan") -> list[Artifact]:
        of_each_result = [
            plan.epochs(subject, protocol, self.averages, fold)
            for protocol, subject in plan.results()
            for fold in (None, *plan.folds)
        ]
        return of_stage(self.name, of_each_result)

    def build(self, job: "Job") -> None:
        from simon.stages.epochs.writing import write_averages

        write_averages(job)

    def image_cost(self, artifact: Artifact) -> Cost:
        return Cost(seconds=0.004)

    def disk_bytes(self, root: Path, artifact: Artifact) -> float:
        images = dict(images_by_split(root, artifact))
        if calibration := artifact.settings.get("calibration"):
            images["train"] = round(images["train"] * calibration["share"])
        if self.averages:
            rows = sum(images.values())
        else:
            rows = sum(count * TRIALS_AN_IMAGE[split] for split, count in images.items())
        return 4 * rows * values_in_a_trial(artifact.settings)

    def memory_mb(self, root: Path, artifact: Artifact) -> int:
        return round(dataset_of(artifact).cutting_bytes(root, artifact.sources, artifact.settings) / 1e6)


STAGE = Epochs()

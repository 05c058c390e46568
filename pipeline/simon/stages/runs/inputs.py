"""The inputs of a trained run, by what they are. trained.py gives them the names that are read here."""

from typing import Any

from simon.artifacts.artifact import Artifact


def epochs_name(split: str, subject: str) -> str:
    return f"{split}/{subject}"


class RunInputs:
    def __init__(self, run: Artifact) -> None:
        self._inputs = run.inputs
        self.subject: str = run.settings["subject"]
        self.training_subjects: list[str] = run.settings["training_subjects"]
        self.tested_subjects = tested_subjects(run.settings)
        self.embeddings = [artifact for artifact in run.inputs.values() if artifact.stage == "embeddings"]
        self.fixations = run.inputs.get("fixations")  # if a view is foveated
        self.captions = run.inputs.get("captions")  # if the loss has a share for them
        self.pretrained = run.inputs.get("pretrained")  # the run that a calibration tunes
        self.encoder = run.plugins.get("encoder")  # if it is the user's own
        self.losses = [version for role, version in run.plugins.items() if role != "encoder"]

    def epochs(self, split: str, subject: str) -> Artifact:
        """Return the artifact that the run reads this split of this subject from."""
        return self._inputs[epochs_name(split, subject)]

    @property
    def test_epochs(self) -> list[Artifact]:
        return [self.epochs("test", subject) for subject in self.tested_subjects]

    @property
    def training_epochs(self) -> list[Artifact]:
        return [self.epochs("train", subject) for subject in self.training_subjects]


def tested_subjects(settings: dict[str, Any]) -> list[str]:
    """Return those whose test split a run reads. The released stopping rule reads everyone's."""
    subjects = [settings["subject"]]
    if settings["selection"] == "released":
        subjects += [name for name in settings["training_subjects"] if name != settings["subject"]]
    return subjects

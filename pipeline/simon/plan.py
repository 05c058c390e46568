"""The graph of artifacts that some settings stand for. Nothing here computes, or imports torch."""

from functools import cached_property
from pathlib import Path
from typing import Any

from simon.artifact import Artifact
from simon.datasets.layout import SPLITS
from simon.datasets.things_eeg2 import ThingsEEG2
from simon.eeg.channels import ORDER
from simon.errors import SimonError, listing
from simon.inputs.catalogue import BACKBONES, NETWORKS
from simon.inputs.receipts import Receipts
from simon.inputs.sources import HubFile, Source, Weights
from simon.params import Params
from simon.settings import PROTOCOLS, Protocol

_LIGHT_CHOICE = (
    "Or use the light alternative: `matte: {model: dinov2}` and `saliency: {model: dinov2}`, "
    "which is not the paper's method."
)


class Plan:
    """Parts are worked out when asked for, so only the inputs that a target needs are hashed."""

    def __init__(self, root: Path, method: str | None = None) -> None:
        self.root, self.method = root, method
        self.params = Params(root)
        self.settings = self.params.settings(method)
        self.receipts = Receipts(root)
        self.dataset = ThingsEEG2(self.settings.dataset.name, self.receipts)
        self._identified: dict[Source, Source] = {}

    @cached_property
    def subjects(self) -> list[str]:
        return self.settings.subjects or self.dataset.subjects()

    def epochs(self, subject: str, protocol: Protocol = "intra", average: bool = True) -> Artifact:
        if subject not in self.subjects:
            raise SimonError(
                f"{subject} is not among the subjects, which are {listing(self.subjects, most=10)}. "
                "To add it, list them all under `subjects` in params.yaml."
            )
        epochs = self.settings.epochs
        first = epochs.select_channels_first
        settings: dict[str, Any] = {
            "channels": self.settings.training(protocol).channel_names if first else ORDER
        }
        if self.dataset.is_raw:
            settings["repetitions"] = {"train": epochs.train_repetitions, "test": epochs.test_repetitions}
        sources = {
            **self._images(names_only=True),
            "recordings": self._identify(self.dataset.recordings(subject)),
        }
        return Artifact(stage="epochs" if average else "trials", settings=settings, sources=sources)

    @cached_property
    def stimuli(self) -> Artifact:
        return Artifact(stage="stimuli", sources=self._images(names_only=False))

    @cached_property
    def mattes(self) -> Artifact:
        matte = self.settings.matte
        return self._map("mattes", "matte", matte.model, matte.weights, size=matte.size)

    @cached_property
    def saliency(self) -> Artifact:
        saliency = self.settings.saliency
        return self._map("saliency", "saliency", saliency.model, saliency.weights)

    @cached_property
    def fixations(self) -> Artifact:
        inputs = {"mattes": self.mattes, "saliency": self.saliency}
        return Artifact(stage="fixations", settings=self.settings.fixations.model_dump(), inputs=inputs)

    @cached_property
    def views(self) -> Artifact:
        inputs = {"stimuli": self.stimuli, "mattes": self.mattes, "fixations": self.fixations}
        views = Artifact(stage="views", settings=self.settings.views.model_dump(), inputs=inputs)
        # They take 7.5 GB, so only those of params.yaml's own settings are kept.
        own = self.method is None or views.key == Plan(self.root).views.key
        return views.model_copy(update={"stored": own})

    @cached_property
    def embeddings(self) -> Artifact:
        return self._embedded("embeddings", {"views": self.views})

    @cached_property
    def perceptual(self) -> Artifact:
        kernel = self.settings.embedding.perceptual_kernel
        return self._embedded("perceptual", {"stimuli": self.stimuli}, kernel=kernel)

    def training_subjects(self, protocol: Protocol, subject: str) -> list[str]:
        others = [other for other in self.subjects if other != subject]
        if protocol == "inter" and not others:
            raise SimonError(
                f"An inter-subject result needs other subjects to train on, and there is only {subject}."
            )
        return others if protocol == "inter" else [subject]

    def run(self, protocol: Protocol, subject: str) -> Artifact:
        training, trained_on = self.settings.training(protocol), self.training_subjects(protocol, subject)
        settings = training.model_dump() | {
            "channels": training.channel_names,
            "subject": subject,
            "training_subjects": trained_on,
            "backbone": self.settings.embedding.backbone,
            "seed": self.settings.seed,
            "precision": self.settings.precision,
        }
        inputs = {f"epochs/{name}": self.epochs(name, protocol) for name in (subject, *trained_on)}
        own = inputs[f"epochs/{subject}"].key
        if twins := [name for name in trained_on if name != subject and inputs[f"epochs/{name}"].key == own]:
            raise SimonError(
                f"{listing(twins)} has the same recordings as {subject}, who would then not be left out. "
                "Remove the copy, or list the others under `subjects` in params.yaml."
            )
        inputs |= {"embeddings": self.embeddings, "perceptual": self.perceptual, "fixations": self.fixations}
        return Artifact(stage="runs", settings=settings, inputs=inputs)

    def results(self) -> list[tuple[Protocol, str]]:
        protocols = PROTOCOLS if len(self.subjects) > 1 else PROTOCOLS[:1]
        return [(protocol, subject) for protocol in protocols for subject in self.subjects]

    def stage(self, name: str) -> list[Artifact]:
        """The artifacts of one stage that the results need."""
        if name == "runs":
            found = [self.run(*result) for result in self.results()]
        elif name in ("epochs", "trials"):
            found = [self.epochs(subject, protocol, name == "epochs") for protocol, subject in self.results()]
        else:
            found = [part for last in (self.embeddings, self.perceptual) for part in last.lineage()]
        return list({part.key: part for part in found if part.stage == name}.values())

    def _map(self, stage: str, section: str, model: str, file: str | None, **options: int) -> Artifact:
        weights = self._weights(model, NETWORKS[model], section, file, _LIGHT_CHOICE * (model != "dinov2"))
        settings = {"precision": self.settings.precision}
        inputs = {"stimuli": self.stimuli}
        if model != "dinov2":
            return Artifact(stage=stage, settings={**settings, **options}, inputs=inputs, weights=weights)
        patches = Artifact(stage="patches", settings=settings, inputs=inputs, weights=weights)
        return Artifact(stage=stage, inputs={"patches": patches, **(inputs if stage == "mattes" else {})})

    def _embedded(self, stage: str, inputs: dict[str, Artifact], **options: int) -> Artifact:
        backbone, file = self.settings.embedding.backbone, self.settings.embedding.weights
        otherwise = "Or choose another `embedding.backbone`."
        weights = self._weights(backbone, BACKBONES[backbone].file, "embedding", file, otherwise)
        settings = {"backbone": backbone, "precision": self.settings.precision, **options}
        return Artifact(stage=stage, settings=settings, inputs=inputs, weights=weights)

    def _weights(
        self, network: str, published: HubFile, section: str, file: str | None, otherwise: str
    ) -> Weights:
        choices = (
            f"Get {published.names[0]} of {published.repository} from Hugging Face, "
            f"and name the file as `{section}.weights` in params.yaml. {otherwise}"
        )
        own = (
            self._identify(Source(name=f"weights/{file}", path=str(Path(file).expanduser())))
            if file
            else None
        )
        return Weights(network=network, origin=own or published, choices=choices.strip())

    def _images(self, names_only: bool) -> dict[str, Source]:
        sources = {split: self.dataset.images(split) for split in SPLITS}
        return {
            split: self._identify(source.model_copy(update={"names_only": names_only}))
            for split, source in sources.items()
        }

    def _identify(self, source: Source) -> Source:
        if source not in self._identified:
            self._identified[source] = self.receipts.identify(source)
        return self._identified[source]

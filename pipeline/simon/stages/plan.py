"""The graph of artifacts that some settings stand for. Nothing here computes, or imports torch."""

from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from simon.alignment.schedule import LARGE_STUDY_IMAGES, as_released
from simon.alignment.settings import Training
from simon.artifacts.artifact import Artifact, with_ancestors
from simon.artifacts.code import encoder_source
from simon.artifacts.receipts import Receipts
from simon.artifacts.sources import Source, Weights
from simon.config.params import Params
from simon.config.settings import PROTOCOLS, STUDY_KEYS, DatasetSettings, Protocol, Settings
from simon.core.errors import SimonError, join_names
from simon.core.files import digest
from simon.datasets.dataset import Dataset
from simon.datasets.registry import DATASETS, check_dataset_settings
from simon.networks.backbones.layer_names import Layer, automatic_layers, resolve_layers
from simon.networks.catalogue import NETWORKS, find_backbone
from simon.networks.hub_file import HubFile
from simon.stages.runs.planning import RunPlan

_LIGHT_CHOICE = (
    "Or use the light alternative: `matte: {model: dinov2}` and `saliency: {model: dinov2}`, "
    "which is not the paper's method."
)


class _Shared:
    """What all plans of a workspace have in common, so that thousands of runs read each input once."""

    def __init__(self, root: Path) -> None:
        self.params, self.receipts = Params(root, check_dataset_settings), Receipts(root)
        self.identify = cache(self.receipts.identify)
        self.eeg_sources = cache(lambda dataset, subject: self.identified(dataset.eeg_sources(subject)))
        self.encoder = cache(lambda name: encoder_source(root, name, self.receipts))
        self.subjects = cache(lambda dataset: dataset.subjects())
        self.training_images = cache(lambda dataset: dataset.count_training_images())
        self.plans: dict[str, Plan] = {}
        self.epochs: dict[str, Artifact] = {}
        self._datasets: dict[str, Dataset] = {}

    def dataset(self, settings: DatasetSettings) -> Dataset:
        if (name := settings.model_dump_json()) not in self._datasets:
            self._datasets[name] = DATASETS[settings.name](settings, self.receipts)
        return self._datasets[name]

    def identified(self, sources: dict[str, Source]) -> dict[str, Source]:
        return {name: self.identify(source) for name, source in sources.items()}


class Plan:
    """Parts are worked out when asked for, so only the inputs that a target needs are hashed."""

    def __init__(
        self, root: Path, method: str | None = None, cell: Any = None, shared: _Shared | None = None
    ) -> None:
        self.root, self.method, self.cell = root, method, cell
        self._shared = shared or _Shared(root)
        self.params, self.receipts = self._shared.params, self._shared.receipts
        self.settings = self.params.settings(method, cell)
        self.dataset = self._shared.dataset(self.settings.dataset)
        self.runs = RunPlan(self)

    def variant(self, method: str | None = None, cell: Any = None) -> "Plan":
        """The same params.yaml under another method, and a grid cell's overrides."""
        if (name := digest(method, cell)) not in self._shared.plans:
            self._shared.plans[name] = Plan(self.root, method, cell, self._shared)
        return self._shared.plans[name]

    @property
    def subjects(self) -> list[str]:
        return self.settings.subjects or list(self._shared.subjects(self.dataset))

    def subject(self, typed: str) -> str:
        """As the data set spells it."""
        if not (found := [name for name in self.subjects if name.casefold() == typed.casefold()]):
            raise SimonError(
                f"{typed} is not among the subjects, which are {join_names(self.subjects, most=10)}. "
                "To add it, list them all under `subjects` in params.yaml."
            )
        return typed if typed in found else found[0]

    @property
    def folds(self) -> list[int]:
        """The numbers of the folds, of which a study with its own split has none."""
        return list(range(1, (self.dataset.folds or 0) + 1))

    def epochs(
        self,
        subject: str,
        protocol: Protocol = "intra",
        average: bool = True,
        fold: int | None = None,
        calibration: dict[str, Any] | None = None,
    ) -> Artifact:
        """Under cross-validation, `fold` is the one that is tested. With None, no trial is.

        `calibration` has the share of the training images that may be used at all, and its seed.
        """
        subject = self.subject(subject)
        epochs, training = self.settings.epochs, self.settings.training(protocol)
        start, stop = window = training.window or epochs.window
        is_within = epochs.window[0] <= start and stop <= epochs.window[1]
        if obstacle := self.dataset.window_obstacle(window):
            raise SimonError(f"{protocol}.window cannot be {window}, since {obstacle}.")
        settings: dict[str, Any] = {
            "channels": training.channels if epochs.select_channels_first else "ALL",
            "window": epochs.window if is_within else window,
            **self.dataset.epoch_settings(epochs),
        }
        if calibration:
            settings["calibration"] = calibration
        if fold:
            settings |= {"fold": fold, "folds": self.dataset.folds}
        if (name := str((self.dataset, subject, average, settings))) not in self._shared.epochs:
            self._shared.epochs[name] = Artifact(
                stage="epochs" if average else "trials",
                settings=settings,
                sources=self._shared.eeg_sources(self.dataset, subject),
            )
        return self._shared.epochs[name]

    @cached_property
    def stimuli(self) -> Artifact:
        return Artifact(stage="stimuli", sources=self._shared.identified(self.dataset.image_sources()))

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
        unguided = {"background": "none"} if self.settings.fixations.guidance == "none" else {}
        views = Artifact(stage="views", settings=self.settings.views.model_dump() | unguided, inputs=inputs)
        # They take 7.5 GB, so only those of params.yaml's own settings are kept.
        own = (self.method is None and self.cell is None) or views.key == self.variant().views.key
        return views.model_copy(update={"stored": own})

    @cached_property
    def embeddings(self) -> list[Artifact]:
        """One for each view, so that methods share those that they have in common."""
        embedding = self.settings.embedding
        # The means of all layers are small, so any choice among them reads one artifact.
        layers = self.layers if embedding.pooling == "grid" else "all"
        more = {} if self.layers == ["output"] else {"layers": layers}
        return [
            self._embedded(
                "embeddings", self.views if view == "foveated" else self.stimuli, view=view, **more
            )
            for view in embedding.views
        ]

    @cached_property
    def layers(self) -> list[Layer]:
        embedding, depth = (
            self.settings.embedding,
            find_backbone(self.settings.embedding.backbone).sizes.depth,
        )
        if embedding.layer == "auto":
            return automatic_layers(depth, embedding.pooling)
        return resolve_layers(embedding.layers, depth)

    @cached_property
    def captions(self) -> Artifact:
        return self._embedded("captions", self.stimuli)

    @property
    def is_foveated(self) -> bool:
        return "foveated" in self.settings.embedding.views

    def training_subjects(self, protocol: Protocol, subject: str) -> list[str]:
        others = [other for other in self.subjects if other != subject]
        if protocol == "inter" and not others:
            raise SimonError(
                f"An inter-subject result needs other subjects to train on, and there is only {subject}."
            )
        if protocol == "inter" and (obstacle := self.dataset.inter_obstacle(subject, others)):
            raise SimonError(
                f"An inter-subject result would be trained on its own gallery, since {obstacle}."
            )
        return others if protocol == "inter" else [subject]

    @cached_property
    def inter_obstacle(self) -> str | None:
        """Why the study cannot be run across subjects, if it cannot."""
        if len(self.subjects) < 2:
            return "the inter-subject protocol needs two subjects"
        obstacles = (self.dataset.inter_obstacle(subject, self.subjects) for subject in self.subjects)
        return next(filter(None, obstacles), None)

    def run(self, protocol: Protocol, subject: str, seed: int | None = None) -> Artifact:
        return self.runs.run(protocol, self.subject(subject), seed)

    def seed_for(self, seed: int, whole: "Plan") -> int:
        """Where an ensemble or table uses `seed`, a method with its own keeps its distance from that."""
        return (seed + self.settings.seed - whole.settings.seed) % 2**32

    def training_settings(self, training: Training) -> dict[str, Any]:
        """Return them as a run's recipe holds them. Only a study that is known to be small keeps `auto`."""
        images = self._shared.training_images(self.dataset)
        if images is not None and images < LARGE_STUDY_IMAGES:
            return training.model_dump()
        return as_released(training.model_dump())

    def code(self, encoder: str) -> dict[str, Source]:
        return {"encoder": self._shared.encoder(encoder)} if ":" in encoder else {}

    def settings_read(self, protocol: Protocol, settings: Settings | None = None) -> dict[str, Any]:
        """The part of these settings, or else of its own, that a run under this protocol depends on."""
        if self.runs.members:
            return {
                "ensemble": {name: plan.settings_read(protocol) for name, plan in self.runs.members.items()}
            }
        unread = STUDY_KEYS | set(PROTOCOLS) - {protocol}
        unread |= set() if protocol == "inter" and self.settings.calibration.share else {"calibration"}
        unread |= set() if self.is_foveated else {"matte", "saliency", "fixations", "views"}
        settings = settings or self.settings
        return settings.model_dump(exclude=unread) | {
            protocol: self.training_settings(settings.training(protocol))
        }

    def departures(self, protocol: Protocol, cell: Any = None) -> dict[str, dict[str, Any]]:
        """How it differs from its method as that is defined, under a grid's cell."""
        published = self.params.published(self.method, cell)
        if members := self.runs.members:
            found = {
                f"{member}: {name}": values
                for member, plan in members.items()
                for name, values in plan.departures(protocol, cell).items()
            }
            names = {"published": published.ensemble, "used": list(members)}
            return found | ({"ensemble": names} if names["published"] != names["used"] else {})
        theirs, ours = (
            flattened(self.settings_read(protocol, given)) for given in (published, self.settings)
        )
        return {
            name: {"published": theirs.get(name), "used": value}
            for name, value in ours.items()
            if value != theirs.get(name)
        }

    def results(self) -> list[tuple[Protocol, str]]:
        protocols = PROTOCOLS[:1] if self.inter_obstacle else PROTOCOLS
        return [(protocol, subject) for protocol in protocols for subject in self.subjects]

    def stage(self, name: str) -> list[Artifact]:
        """The artifacts of one stage that the results need."""
        if name == "runs":
            found = [self.run(*result) for result in self.results()]
        elif name in ("epochs", "trials"):
            found = [
                self.epochs(subject, protocol, name == "epochs", fold)
                for protocol, subject in self.results()
                for fold in (None, *self.folds)
            ]
        else:
            found = [
                self.views,
                *(
                    part
                    for protocol in PROTOCOLS
                    for leaf in self.runs.leaves(protocol)
                    for part in leaf.embeddings
                ),
            ]
            found += [self.captions] if name == "captions" else []
        return of_stage(name, found)

    def _map(self, stage: str, section: str, model: str, file: str | None, **options: int) -> Artifact:
        weights = self._weights(model, NETWORKS[model], section, file, _LIGHT_CHOICE * (model != "dinov2"))
        settings = {"precision": self.settings.precision}
        inputs = {"stimuli": self.stimuli}
        if model != "dinov2":
            return Artifact(stage=stage, settings={**settings, **options}, inputs=inputs, weights=weights)
        patches = Artifact(stage="patches", settings=settings, inputs=inputs, weights=weights)
        return Artifact(stage=stage, inputs={"patches": patches, **(inputs if stage == "mattes" else {})})

    def _embedded(self, stage: str, shown: Artifact, **options: Any) -> Artifact:
        backbone, file = self.settings.embedding.backbone, self.settings.embedding.weights
        otherwise = (
            "Or choose another `embedding.backbone`. "
            f"To build the paper without it, add it to `leave_out`, as in `leave_out: [{backbone}]`."
        )
        published = find_backbone(backbone).file
        assert published
        weights = self._weights(backbone, published, "embedding", file, otherwise)
        settings = {"backbone": backbone, "precision": self.settings.precision, **options}
        return Artifact(stage=stage, settings=settings, inputs={shown.stage: shown}, weights=weights)

    def _weights(
        self, network: str, published: HubFile, section: str, file: str | None, otherwise: str
    ) -> Weights:
        choices = (
            f"Get {published.names[0]} of {published.repository} from Hugging Face, "
            f"and name the file as `{section}.weights` in params.yaml. {otherwise}"
        )
        own = (
            self._shared.identify(Source(name=f"weights/{file}", path=str(Path(file).expanduser())))
            if file
            else None
        )
        return Weights(network=network, origin=own or published, choices=choices.strip())


def of_stage(stage: str, artifacts: Iterable[Artifact]) -> list[Artifact]:
    """Those of one stage among the artifacts and all that they are made from."""
    return [part for part in with_ancestors(artifacts).values() if part.stage == stage]


def flattened(settings: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= {f"{name}.{key}": v for key, v in value.items()} if isinstance(value, dict) else {name: value}
    return flat

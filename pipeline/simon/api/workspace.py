"""`simon.open` returns a Workspace, which reads what the pipeline has built as labelled arrays."""

from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import xarray as xr

from simon.artifacts.artifact import Artifact
from simon.artifacts.jobs.job import open_array
from simon.artifacts.records import read_notes
from simon.config.settings import PROTOCOLS, Protocol
from simon.core.errors import SimonError, join_names, suggestion
from simon.datasets.common.layout import SPLITS
from simon.networks.backbones.layer_names import Layer, array_name, resolve_layers
from simon.results.result_files import plan_result
from simon.stages import STAGES
from simon.stages.common.build import build
from simon.stages.common.stage import ImageStage
from simon.stages.embeddings import layers_of
from simon.stages.plan import Plan
from simon.stages.views.rendering import views_on_demand
from simon.workflow.tracking import adopt_pulled

if TYPE_CHECKING:
    from simon.api.decoder import Decoder


class Workspace:
    """Reads what the pipeline has built for the settings in params.yaml. Make one with `simon.open`.

        ws = simon.open("demo")
        eeg = ws.epochs("sub-01", "test")
        eeg.sel(channel="Oz").mean("image").plot()

    Arrays are `xarray.DataArray`s, whose values stay on disk until they are used. They share the images'
    ids, so `ws.stimuli().sel(image=eeg.image)` gives the image of each response.

    Each call reads params.yaml again. If something is not built for those settings, the error names the
    command that builds it. Wherever a method takes `protocol`, that is "intra" for a model trained on the
    subject, or "inter" for one trained on the other subjects.
    """

    def __init__(self, root: Path, method: str | None = None) -> None:
        self.root = root.expanduser().resolve()
        self.method = method
        self._plan()  # This reports a mistake in params.yaml at once.
        adopt_pulled(self.root)

    def __repr__(self) -> str:
        return f"<SIMON workspace {self.root}>"

    @property
    def subjects(self) -> list[str]:
        """The names of the subjects."""
        return self._plan().subjects

    def epochs(
        self,
        subject: str,
        split: str,
        average: bool = True,
        protocol: Protocol = "intra",
        fold: int | None = None,
    ) -> xr.DataArray:
        """Return a subject's whitened EEG in the "train" or "test" split, as (image, channel, time).

        Each image's trials are averaged. With `average=False` you get (trial, channel, time). Single trials
        are cut from the recordings at the first call, and then kept.

        Under cross-validation, `fold` is the one that is tested, counted from 1. Without it, all trials are
        in the training split. `protocol` matters only under `epochs.select_channels_first`.

            ws.epochs("sub-01", "test").sel(channel=["O1", "O2"], time=slice(0.1, 0.3))
        """
        plan = self._plan()
        _require_choice(split, SPLITS)
        _check_fold(fold, plan.folds, split)
        _require_choice(protocol, PROTOCOLS)
        artifact = plan.epochs(subject, protocol, average, fold)
        if not average and not artifact.is_finished(self.root):
            sources = artifact.sources.values()
            absent = [source.path for source in sources if plan.dataset.needs_download(source)]
            if absent:
                raise SimonError(
                    f"Single trials need {join_names(absent)}. Run `snakemake --cores 8 trials`."
                )
            build(self.root, artifact)
        return self._open(artifact, split)

    def array(self, stage: str) -> xr.DataArray:
        """Return the stored array of a stage, by the stage's name. Its first dimension is `image`.

        This reads any stage that has one artifact, including those that have no method here.

            ws.array("captions")
        """
        image_stages = {name: known for name, known in STAGES.items() if isinstance(known, ImageStage)}
        _require_choice(stage, tuple(image_stages))
        return self._open(self._plan().artifact(image_stages[stage]))

    def stimuli(self) -> xr.DataArray:
        """Return the images at 224 by 224 pixels, as (image, y, x, colour) in uint8."""
        return self._open(self._plan().stimuli)

    def patches(self) -> xr.DataArray:
        """Return the coarse maps behind `dinov2` mattes and saliency, as (image, map, patch_y, patch_x)."""
        artifacts = self._plan().stage("patches")
        if not artifacts:
            raise SimonError("Neither matte.model nor saliency.model is dinov2, so there are no patches.")
        return self._open(artifacts[0])

    def mattes(self) -> xr.DataArray:
        """Return how much each pixel belongs to the foreground, as (image, y, x) from 0 to 1."""
        return self._open(self._plan().mattes)

    def saliency(self) -> xr.DataArray:
        """Return how strongly each pixel is predicted to draw the eye, as (image, y, x) from 0 to 1."""
        return self._open(self._plan().saliency)

    def fixations(self) -> xr.DataArray:
        """Return the points that a simulated eye looks at, as (image, fixation, axis): x and y in pixels.

        The coordinate `foreground_area` counts the pixels of each image's foreground.
        """
        artifact = self._plan().fixations
        area = self._open(artifact, "foreground_area")
        return self._open(artifact).assign_coords(foreground_area=area.load())

    def views(self) -> xr.DataArray:
        """Return each image as it is seen from each fixation, as (image, fixation, y, x, colour) in uint8.

        Views that are not stored are rendered when you read them, so select the images first.

            ws.views().sel(image=ws.find_image("dog_01"), fixation=1).plot.imshow()
        """
        artifact = self._plan().views
        if artifact.is_finished(self.root):
            return self._open(artifact)
        inputs = [self._open(upstream) for upstream in artifact.inputs.values()]
        return views_on_demand(inputs, artifact.settings)

    def embeddings(self, layer: Layer | None = None) -> xr.DataArray:
        """Return the backbone's features for each of `embedding.views`, as (image, view, feature).

        `layer` is one of the backbone's layers that is stored. By default it is the first in the settings.

            ws.embeddings().sel(view="foveated")
        """
        plan = self._plan()
        for artifact in plan.embeddings:
            self._require(artifact)
        if layer is None:
            layer = layers_of(plan.settings.embedding)[0]
        folder = self.root / plan.embeddings[0].path  # All views have the same layers.
        (resolved_layer,) = resolve_layers([layer], read_notes(folder).get("depth", 0))
        name = array_name(resolved_layer)
        if not (folder / f"{name}.zarr").exists():
            raise SimonError(f"The layer {layer} is not stored. Add it to `embedding.layer`.")
        by_view = [self._open(artifact, name) for artifact in plan.embeddings]
        embeddings = xr.concat(by_view, "view", join="exact")
        return embeddings.assign_coords(view=plan.settings.embedding.views).transpose("image", ...)

    def decoder(self, protocol: Protocol, subject: str) -> "Decoder":
        """Return the model behind a result as a `simon.Decoder`, which ranks images for new EEG."""
        from simon.api.decoder import Decoder
        from simon.api.locating import plugin_names

        run = self._run(protocol, subject)
        self._require(run)
        return Decoder.load(self.root / run.path, trust=plugin_names([run]))

    def distances(self, protocol: Protocol, subject: str) -> xr.DataArray:
        """Return the distance from each test image's response to each candidate, as (image, candidate).

        The nearest candidate is the model's answer. Under cross-validation, those of other folds are NaN.

            ws.distances("intra", "sub-01").idxmin("candidate")
        """
        return self._open(self._run(protocol, subject), "distances")

    def curves(self, protocol: Protocol, subject: str) -> xr.DataArray:
        """Return the training loss and the score that the selection rule monitored, as (epoch, curve)."""
        plan = self._plan()
        if members := plan.settings.ensemble:
            raise SimonError(f"An ensemble has no curves. Open its members: {join_names(members)}.")
        _require_choice(protocol, PROTOCOLS)
        if plan.settings.training(protocol).is_closed_form:
            raise SimonError("A ridge regression is fitted in one step, so it has no curves.")
        return self._open(plan.run(protocol, subject), "curves")

    def result(self, protocol: Protocol, subject: str) -> dict[str, Any]:
        """Return the scores and settings that the result's JSON file holds when it is up to date.

        For example, `ws.result("intra", "sub-01")["top1"]` is the top-1 accuracy in percent.
        """
        _require_choice(protocol, PROTOCOLS)
        result = plan_result(self._plan(), protocol, subject)
        for artifact in result.needs:
            self._require(artifact)
        return result.content(self.root)

    def find_image(self, name: str) -> str:
        """Return an image's whole id, given the id or its end, with or without the file's extension.

        For example, "dog_01" finds "test_images/dog/dog_01.jpg". The name must fit only one image.
        """
        images = self.stimuli().image.values.tolist()
        ending = "/" + name.replace("\\", "/")
        matches = [image for image in images if _has_ending(f"/{image}", ending)]
        if len(matches) > 1:
            raise SimonError(f"{name!r} could be {join_names(matches)}.")
        if not matches:
            stems = [PurePosixPath(image).stem for image in images]
            raise SimonError(f"There is no image {name!r}. {suggestion(PurePosixPath(ending).stem, stems)}")
        return str(matches[0])

    def _plan(self) -> Plan:
        """Return a new plan, since settings and inputs can change while a notebook is open."""
        return Plan(self.root, self.method)

    def _run(self, protocol: Protocol, subject: str) -> Artifact:
        _require_choice(protocol, PROTOCOLS)
        return self._plan().run(protocol, subject)

    def _require(self, artifact: Artifact) -> None:
        if not artifact.is_finished(self.root):
            target = f"results/{self.method}/<protocol>/<subject>.json" if self.method else artifact.stage
            raise SimonError(
                f"The {artifact.stage} for the current settings and inputs are not built. "
                f"Run `snakemake --cores 8 {target}` in {self.root}."
            )

    def _open(self, artifact: Artifact, name: str | None = None) -> xr.DataArray:
        self._require(artifact)
        return open_array(self.root, artifact, name)


def _require_choice(value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise SimonError(f"{value!r} is not a choice. {suggestion(str(value), choices)}")


def _check_fold(fold: int | None, folds: list[int], split: str) -> None:
    if not folds:
        if fold is not None:
            raise SimonError("The study has a split of its own, and so no folds.")
        return
    asks_for_all_trials = fold is None and split == "train"
    if not asks_for_all_trials and fold not in folds:
        raise SimonError(f"The study is cross-validated, so give a `fold` from 1 to {len(folds)}.")


def _has_ending(path: str, ending: str) -> bool:
    without_extension = path.rsplit(".", 1)[0]
    return path.endswith(ending) or without_extension.endswith(ending)

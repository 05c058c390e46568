"""What `simon.open` returns: a workspace's artifacts as labelled arrays."""

from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import xarray as xr

from simon.artifacts.artifact import Artifact
from simon.artifacts.jobs.job import open_array
from simon.artifacts.records import DONE, read_record
from simon.config.settings import PROTOCOLS, Protocol
from simon.core.errors import SimonError, join_names, suggestion
from simon.datasets.layout import SPLITS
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
    """Reads the artifacts of params.yaml as it stands at each call. Values stay on disk until used."""

    def __init__(self, root: Path, method: str | None = None) -> None:
        self.root, self.method = root.expanduser().resolve(), method
        _ = self._plan  # a mistake in params.yaml is reported at once
        adopt_pulled(self.root)

    @property
    def _plan(self) -> Plan:
        """Made anew, since settings and inputs can change while a notebook is open."""
        return Plan(self.root, self.method)

    def __repr__(self) -> str:
        return f"<SIMON workspace {self.root}>"

    @property
    def subjects(self) -> list[str]:
        return self._plan.subjects

    def epochs(
        self,
        subject: str,
        split: str,
        average: bool = True,
        protocol: Protocol = "intra",
        fold: int | None = None,
    ) -> xr.DataArray:
        """Whitened EEG as (image, channel, time), or single trials as (trial, channel, time).

        Single trials are cut from the recordings at the first call, and then kept. `protocol` matters only
        under `epochs.select_channels_first`. In a study that is cross-validated, `fold` is the one that is
        tested, from 1. Without it, all trials are in the training split.
        """
        plan = self._plan
        _choice(split, SPLITS)
        if fold is not None and not plan.folds:
            raise SimonError("The study has a split of its own, and so no folds.")
        if plan.folds and fold not in plan.folds and (fold is not None or split == "test"):
            raise SimonError(f"The study is cross-validated, so give a `fold` from 1 to {len(plan.folds)}.")
        artifact = plan.epochs(subject, _choice(protocol, PROTOCOLS), average, fold)
        if not average and not artifact.is_finished(self.root):
            if absent := [s.path for s in artifact.sources.values() if plan.dataset.needs_download(s)]:
                raise SimonError(
                    f"Single trials need {join_names(absent)}. Run `snakemake --cores 8 trials`."
                )
            build(self.root, artifact)
        return self._open(artifact, split)

    def array(self, stage: str) -> xr.DataArray:
        """Return the array of any stage that has one artifact, such as `captions`, by the stage's name."""
        stages = {name: known for name, known in STAGES.items() if isinstance(known, ImageStage)}
        return self._open(self._plan.artifact(stages[_choice(stage, tuple(stages))]))

    def stimuli(self) -> xr.DataArray:
        """(image, y, x, colour), uint8."""
        return self._open(self._plan.stimuli)

    def patches(self) -> xr.DataArray:
        """(image, map, patch_y, patch_x): what the `dinov2` mattes and saliency are made from."""
        if not (artifacts := self._plan.stage("patches")):
            raise SimonError("Neither matte.model nor saliency.model is dinov2, so there are no patches.")
        return self._open(artifacts[0])

    def mattes(self) -> xr.DataArray:
        """(image, y, x), from 0 to 1."""
        return self._open(self._plan.mattes)

    def saliency(self) -> xr.DataArray:
        """(image, y, x), from 0 to 1."""
        return self._open(self._plan.saliency)

    def fixations(self) -> xr.DataArray:
        """(image, fixation, axis) in pixels, with each image's `foreground_area` as a label."""
        area = self._open(artifact := self._plan.fixations, "foreground_area")
        return self._open(artifact).assign_coords(foreground_area=area.load())

    def views(self) -> xr.DataArray:
        """(image, fixation, y, x, colour), uint8. If they are not stored, reading renders them."""
        artifact = self._plan.views
        if artifact.is_finished(self.root):
            return self._open(artifact)
        return views_on_demand(
            [self._open(upstream) for upstream in artifact.inputs.values()], artifact.settings
        )

    def embeddings(self, layer: Layer | None = None) -> xr.DataArray:
        """(image, view, feature), for each of `embedding.views`, at a layer or else the settings' first."""
        plan = self._plan
        for part in plan.embeddings:
            self._require(part)
        depth = read_record(self.root / plan.embeddings[0].path, only=DONE).get("depth", 0)
        name = array_name(
            resolve_layers([layers_of(plan.settings.embedding)[0] if layer is None else layer], depth)[0]
        )
        if not (self.root / plan.embeddings[0].path / f"{name}.zarr").exists():
            raise SimonError(f"The layer {layer} is not stored. Add it to `embedding.layer`.")
        every = xr.concat([self._open(part, name) for part in plan.embeddings], "view", join="exact")
        return every.assign_coords(view=plan.settings.embedding.views).transpose("image", ...)

    def decoder(self, protocol: Protocol, subject: str) -> "Decoder":
        from simon.api.decoder import Decoder
        from simon.api.locating import plugin_names

        self._require(run := self._plan.run(_choice(protocol, PROTOCOLS), subject))
        return Decoder.load(self.root / run.path, trust=plugin_names([run]))

    def distances(self, protocol: Protocol, subject: str) -> xr.DataArray:
        """(image, candidate): from the response to each test image, to each image of its gallery."""
        return self._open(self._plan.run(_choice(protocol, PROTOCOLS), subject), "distances")

    def curves(self, protocol: Protocol, subject: str) -> xr.DataArray:
        """(epoch, curve): the training loss, and what the selection rule monitored."""
        plan = self._plan
        if members := plan.settings.ensemble:
            raise SimonError(f"An ensemble has no curves. Open its members: {join_names(members)}.")
        if plan.settings.training(_choice(protocol, PROTOCOLS)).is_closed_form:
            raise SimonError("A ridge regression is fitted in one step, so it has no curves.")
        return self._open(plan.run(protocol, subject), "curves")

    def result(self, protocol: Protocol, subject: str) -> dict[str, Any]:
        """What the result's JSON file holds when it is up to date."""
        result = plan_result(self._plan, _choice(protocol, PROTOCOLS), subject)
        self._require(*result.needs)
        return result.content(self.root)

    def find_image(self, name: str) -> str:
        """The id of the one image that has this id, or this end of it, with or without the extension."""
        ids = self.stimuli().image.values.tolist()
        end = "/" + name.replace("\\", "/")
        found = [i for i in ids if f"/{i}".endswith(end) or f"/{i}".rsplit(".", 1)[0].endswith(end)]
        if len(found) > 1:
            raise SimonError(f"{name!r} could be {join_names(found)}.")
        if not found:
            stems = [PurePosixPath(image).stem for image in ids]
            raise SimonError(f"There is no image {name!r}. {suggestion(PurePosixPath(end).stem, stems)}")
        return str(found[0])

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


def _choice(given: Any, choices: tuple[str, ...]) -> Any:
    if given not in choices:
        raise SimonError(f"{given!r} is not a choice. {suggestion(str(given), choices)}")
    return given

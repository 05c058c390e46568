"""Makes sure, before any long job starts, that the weights of all networks can be had."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from simon.artifacts.artifact import Artifact
from simon.artifacts.downloads.weights import check_obtainable, locate_weights, needs_download
from simon.artifacts.sources import Weights
from simon.core.errors import SimonError
from simon.networks.hub_file import HubFile
from simon.stages import STAGES
from simon.stages.common.reuse import images_to_compute
from simon.stages.common.stage import Stage


def prepare(root: Path, artifacts: Iterable[Artifact], runs_here: bool = True) -> None:
    """Get and check the artifacts' weights. `runs_here` is false if their jobs go to other machines."""
    artifacts = sorted(artifacts, key=lambda artifact: list(STAGES).index(artifact.stage))
    if runs_here:
        # An artifact that can copy every image runs no network. If a donor fails it, its job fetches the
        # weights itself, which a cluster's node may not be able to do.
        n_new_images = images_to_compute(root, artifacts)
        artifacts = [artifact for artifact in artifacts if n_new_images.get(artifact.key) != 0]
        _warn_of_slow_jobs(artifacts)
    needed = {artifact.weights: STAGES[artifact.stage] for artifact in artifacts if artifact.weights}
    to_download = [weights for weights in needed if needs_download(weights)]

    # All are asked for first, so that no large download comes before a refusal.
    failures: list[str] = []
    for weights, stage in needed.items():
        with _noting_failure(weights, failures):
            if weights in to_download:
                check_obtainable(weights)
            else:
                _get_and_check(root, weights, stage)
    if not failures:
        for weights in to_download:
            with _noting_failure(weights, failures):
                _get_and_check(root, weights, needed[weights])
    if failures:
        raise SimonError("\n\n".join(failures))


def _warn_of_slow_jobs(artifacts: list[Artifact]) -> None:
    warnings = {STAGES[artifact.stage].warning_without_gpu(artifact) for artifact in artifacts} - {None}
    if not warnings:
        return
    from simon.core.gpu_check import count_gpus  # It imports torch.

    if not count_gpus():
        print(*warnings, sep="\n", file=sys.stderr, flush=True)


@contextmanager
def _noting_failure(weights: Weights, failures: list[str]) -> Iterator[None]:
    try:
        yield
    except SimonError as error:
        cause = str(error).rstrip(".")
        failures.append(f"The weights of {weights.network} cannot be had. {cause}.\n{weights.choices}")


def _get_and_check(root: Path, weights: Weights, stage: Stage) -> None:
    path = locate_weights(root, weights)
    has_known_checksum = isinstance(weights.origin, HubFile) and weights.origin.sha256
    if not has_known_checksum:
        stage.check_weights(weights, path)

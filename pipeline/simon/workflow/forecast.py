"""What `simon plan` prints: the downloads, runs, disk and time that some targets still need."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from simon.artifacts.artifact import Artifact, unbuilt, with_ancestors
from simon.artifacts.downloads.weights import needs_download
from simon.artifacts.sources import Weights
from simon.core.errors import SimonError
from simon.networks.catalogue import NETWORK_MEGABYTES, find_backbone
from simon.stages import STAGES
from simon.stages.common.costs import H100, Speed
from simon.stages.common.reuse import images_to_compute
from simon.stages.common.timing import Estimator
from simon.workflow.resources import processors
from simon.workflow.targets import Targets

_ROW = "{:<12}{:>8}{:>10}{:>11}{:>12}{:>13}{:>10}"
_HEADINGS = ("Stage", "Needed", "To build", "New disk", "All disk", "Time here", "An H100")
_SECONDS_IN = {"days": 86_400, "h": 3600, "min": 60}


def size_text(size: float) -> str:
    """Return a number of bytes as text, such as `3.1 GB` or `444 MB`."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def _time_text(seconds: float) -> str:
    """Return a time in the largest unit of which it has at least two."""
    for unit, unit_seconds in _SECONDS_IN.items():
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:,.0f} {unit}"
    return f"{seconds:,.0f} s"


class _ThisMachine(NamedTuple):
    n_gpus: int  # that jobs can use
    gpu_fault: str  # why they cannot use one that it has
    speed: Speed  # of one GPU, or else of all cores

    def describe(self) -> str:
        if self.gpu_fault:
            return (
                f"Jobs cannot use this machine's GPU, so its times are those of the CPU.\n\n{self.gpu_fault}"
            )
        if self.n_gpus == 1:
            return "This machine has a GPU."
        if self.n_gpus > 1:
            return f"This machine has {self.n_gpus} GPUs, and its times are for all of them."
        return f"This machine has no GPU, and its times are for `--cores {processors()}`."


def forecast(targets: Targets, names: list[str]) -> str:
    root = targets.plan.root
    with _start_probe() as probe:  # It imports torch while the targets are planned.
        try:
            wanted = [artifact for name in names for artifact in targets.needs(name)]
            missing = unbuilt(root, wanted)
            n_new_images = images_to_compute(root, missing.values())
            machine = _read_probe(probe)
        finally:
            probe.kill()

    here = Estimator(root, machine.speed, on_gpu=machine.n_gpus > 0)
    here.learn_from({artifact.stage for artifact in missing.values()})
    on_h100 = Estimator(root, H100)
    seconds = {}
    for key, artifact in missing.items():
        side_by_side = max(1, machine.n_gpus) if STAGES[artifact.stage].uses_device else 1
        seconds[key] = _Seconds(
            here=here.seconds(artifact, n_new_images.get(key)) / side_by_side,
            on_h100=on_h100.seconds(artifact, n_new_images.get(key)),
        )

    needed = [artifact for artifact in with_ancestors(wanted).values() if artifact.stored]
    computed = [artifact for key, artifact in missing.items() if n_new_images.get(key) != 0]
    lines = [*_downloads(targets, computed), "", _ROW.format(*_HEADINGS)]
    for stage in STAGES:
        of_the_stage = [artifact for artifact in needed if artifact.stage == stage]
        if of_the_stage:
            lines.append(_row(root, stage, of_the_stage, seconds))
    lines += [
        _row(root, "total", needed, seconds),
        "",
        "Sizes are before compression, and leave out the inputs and DVC's cache. Times come from a short",
        "probe of this machine, and from like artifacts that it has built. Without those, they assume that",
        "no run stops early. The times of an H100 are mostly unmeasured.",
        machine.describe(),
    ]
    return "\n".join(lines)


class _Seconds(NamedTuple):
    here: float
    on_h100: float


def _row(root: Path, label: str, needed: list[Artifact], seconds: dict[str, _Seconds]) -> str:
    """Return a row of the table. `seconds` has the key of each artifact that must be built."""
    to_build = [artifact for artifact in needed if artifact.key in seconds]
    return _ROW.format(
        label,
        f"{len(needed):,}",
        f"{len(to_build):,}",
        size_text(_disk_bytes(root, to_build)),
        size_text(_disk_bytes(root, needed)),
        _time_text(sum(seconds[artifact.key].here for artifact in to_build)),
        _time_text(sum(seconds[artifact.key].on_h100 for artifact in to_build)),
    )


def _disk_bytes(root: Path, artifacts: list[Artifact]) -> float:
    return sum(STAGES[artifact.stage].disk_bytes(root, artifact) for artifact in artifacts)


def _start_probe() -> "subprocess.Popen[str]":
    command = [sys.executable, "-m", "simon.workflow.speed_probe"]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def _read_probe(probe: "subprocess.Popen[str]") -> _ThisMachine:
    output, errors = probe.communicate()
    if probe.returncode:
        raise SimonError(f"This machine's speed could not be measured.\n{errors.strip()}")
    found = json.loads(output.splitlines()[-1])
    return _ThisMachine(found["n_gpus"], found["gpu_fault"], Speed(**found["speed"]))


def _downloads(targets: Targets, missing: list[Artifact]) -> list[str]:
    sources = {source.path: source for artifact in missing for source in artifact.sources.values()}
    lines = [
        f"  {path} ({source.download_size})"
        for path, source in sorted(sources.items())
        if targets.plan.dataset.needs_download(source)
    ]
    for weights in dict.fromkeys(artifact.weights for artifact in missing):
        if weights and needs_download(weights):
            lines.append(f"  the weights of {weights.network} (about {size_text(_download_bytes(weights))})")
    return ["Downloads:", *lines] if lines else ["Nothing to download."]


def _download_bytes(weights: Weights) -> float:
    megabytes = NETWORK_MEGABYTES.get(weights.network) or find_backbone(weights.network).sizes.megabytes
    return 1e6 * megabytes

"""What `simon plan` prints: the downloads, runs, disk and time that some targets still need."""

import subprocess
import sys
from pathlib import Path

from simon.artifacts.artifact import Artifact, unbuilt, with_ancestors
from simon.artifacts.downloads.weights import needs_download
from simon.artifacts.sources import Weights
from simon.core.cards import local_gpus
from simon.networks.catalogue import NETWORK_MEGABYTES, find_backbone
from simon.stages import STAGES
from simon.workflow.lifetime import WORKER_MODULE
from simon.workflow.targets import Targets

_ROW = "{:<12}{:>8}{:>10}{:>11}{:>12}{:>13}{:>10}"
_HEADINGS = ("Stage", "Needed", "To build", "New disk", "All disk", "Two cores", "An H100")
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


def forecast(targets: Targets, names: list[str]) -> str:
    root = targets.plan.root
    wanted = [artifact for name in names for artifact in targets.needs(name)]
    missing = unbuilt(root, wanted)
    needed = [artifact for artifact in with_ancestors(wanted).values() if artifact.stored]

    lines = [*_downloads(targets, list(missing.values())), "", _ROW.format(*_HEADINGS)]
    for stage in STAGES:
        of_the_stage = [artifact for artifact in needed if artifact.stage == stage]
        if of_the_stage:
            lines.append(_row(root, stage, of_the_stage, missing))
    lines += [
        _row(root, "total", needed, missing),
        "",
        "Sizes are before compression, and leave out the inputs and DVC's cache. Times are rough, and",
        f"assume that no run stops early. Those of an H100 are mostly unmeasured. {_this_machine()}",
    ]
    return "\n".join(lines)


def _row(root: Path, label: str, needed: list[Artifact], missing: dict[str, Artifact]) -> str:
    to_build = [artifact for artifact in needed if artifact.key in missing]
    return _ROW.format(
        label,
        f"{len(needed):,}",
        f"{len(to_build):,}",
        size_text(_disk_bytes(root, to_build)),
        size_text(_disk_bytes(root, needed)),
        _time_text(_seconds(root, to_build, on_gpu=False)),
        _time_text(_seconds(root, to_build, on_gpu=True)),
    )


def _disk_bytes(root: Path, artifacts: list[Artifact]) -> float:
    return sum(STAGES[artifact.stage].disk_bytes(root, artifact) for artifact in artifacts)


def _seconds(root: Path, artifacts: list[Artifact], on_gpu: bool) -> float:
    return sum(STAGES[artifact.stage].seconds(root, artifact, on_gpu) for artifact in artifacts)


def _this_machine() -> str:
    """Say whether jobs can use a GPU here. Another process tries it, since planning does not import torch."""
    if not local_gpus():
        return "This machine has no GPU."
    command = [sys.executable, "-m", WORKER_MODULE, "probe"]
    probe = subprocess.run(command, capture_output=True, text=True)
    if probe.returncode:
        return f"Jobs cannot use this machine's GPU.\n\n{probe.stderr.strip().removeprefix('Error: ')}"
    return "This machine has a GPU."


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

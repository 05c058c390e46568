"""What `simon plan` prints: the downloads, runs, disk and time that some targets still need."""

import subprocess
import sys
from collections import defaultdict

from simon.artifacts.artifact import Artifact, unbuilt, with_ancestors
from simon.artifacts.downloads.weights import needs_download
from simon.core.cards import local_gpus
from simon.networks.catalogue import NETWORK_MEGABYTES, find_backbone
from simon.stages import STAGES
from simon.workflow.targets import Targets


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def _time_text(seconds: float) -> str:
    unit, length = next(
        (pair for pair in (("days", 86_400), ("h", 3600), ("min", 60)) if seconds >= 2 * pair[1]), ("s", 1)
    )
    return f"{seconds / length:,.0f} {unit}"


def forecast(targets: Targets, names: list[str]) -> str:
    root = targets.plan.root
    wanted = [artifact for name in names for artifact in targets.needs(name)]
    missing = unbuilt(root, wanted)
    by_stage: dict[str, list[Artifact]] = defaultdict(list)
    for artifact in with_ancestors(wanted).values():
        if artifact.stored:
            by_stage[artifact.stage].append(artifact)
    groups = {stage: by_stage[stage] for stage in STAGES if stage in by_stage}
    groups["total"] = [artifact for group in groups.values() for artifact in group]

    line = "{:<12}{:>8}{:>10}{:>11}{:>12}{:>13}{:>10}".format
    lines = [line("Stage", "Needed", "To build", "New disk", "All disk", "Two cores", "An H100")]
    for stage, group in groups.items():
        new = [artifact for artifact in group if artifact.key in missing]
        sizes = (
            size_text(sum(STAGES[artifact.stage].disk_bytes(root, artifact) for artifact in part))
            for part in (new, group)
        )
        times = (
            _time_text(sum(STAGES[artifact.stage].seconds(root, artifact, gpu) for artifact in new))
            for gpu in (False, True)
        )
        lines.append(line(stage, f"{len(group):,}", f"{len(new):,}", *sizes, *times))
    return "\n".join(
        [
            *_downloads(targets, list(missing.values())),
            "",
            *lines,
            "",
            "Sizes are before compression, and leave out the inputs and DVC's cache. Times are rough, and",
            f"assume that no run stops early. Those of an H100 are mostly unmeasured. {_this_machine()}",
        ]
    )


def _this_machine() -> str:
    """Say whether jobs can use a GPU here. Another process tries it, since planning does not import torch."""
    if not local_gpus():
        return "This machine has no GPU."
    command = [sys.executable, "-m", "simon.workflow.worker", "probe"]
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
            megabytes = (
                NETWORK_MEGABYTES.get(weights.network) or find_backbone(weights.network).sizes.megabytes
            )
            lines.append(f"  the weights of {weights.network} (about {size_text(1e6 * megabytes)})")
    return ["Downloads:", *lines] if lines else ["Nothing to download."]

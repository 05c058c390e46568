"""What NVIDIA's driver says of this machine's GPUs. It is known without importing torch."""

import os
import shutil
import subprocess
from typing import NamedTuple

# After an upgrade of the driver, nvidia-smi says only this until a restart. It implies that there is a card.
_STALE_DRIVER = "Driver/library version mismatch"


class Card(NamedTuple):
    name: str
    driver: int  # the driver's major version
    capability: tuple[int, int]  # the compute capability, such as (7, 0) for a V100


def local_gpus() -> int:
    """Count the GPUs that CUDA_VISIBLE_DEVICES leaves, whether or not torch can use them."""
    lines = _ask_driver("--list-gpus")
    installed = [line for line in lines if line.startswith("GPU ") or _STALE_DRIVER in line]
    chosen = _chosen_devices()
    if chosen is None:
        return len(installed)
    return min(len(installed), len(chosen))


def has_stale_driver() -> bool:
    """Return whether the driver was upgraded since the machine started."""
    return any(_STALE_DRIVER in line for line in _ask_driver("--list-gpus"))


def visible_cards() -> list[Card]:
    """Describe the cards that CUDA_VISIBLE_DEVICES leaves. The list is empty if the driver cannot say."""
    chosen = _chosen_devices()
    cards = []
    query = "--query-gpu=index,uuid,name,driver_version,compute_cap"
    for line in _ask_driver(query, "--format=csv,noheader"):
        try:
            index, uuid, name, driver, capability = line.split(", ")
            major, minor = capability.split(".")
            card = Card(name, int(driver.split(".")[0]), (int(major), int(minor)))
        except ValueError:  # An old driver does not know all of these fields.
            return []
        # CUDA_VISIBLE_DEVICES names a card by its index, or by the start of its UUID.
        if chosen is None or index in chosen or uuid.startswith(tuple(chosen)):
            cards.append(card)
    return cards


def _chosen_devices() -> list[str] | None:
    """Return the devices that CUDA_VISIBLE_DEVICES names, or None if it is not set."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return None
    return [name.strip() for name in visible.split(",") if name.strip() not in ("", "-1")]


def _ask_driver(*options: str) -> list[str]:
    """Return the lines that nvidia-smi prints, or none if it is not installed."""
    if not shutil.which("nvidia-smi"):
        return []
    return subprocess.run(["nvidia-smi", *options], capture_output=True, text=True).stdout.splitlines()

"""Tries a GPU before any long work is given to it, and says what cures one that torch cannot use."""

import shlex
import sys
import warnings
from importlib.metadata import version
from typing import NamedTuple

import torch
import torch.nn.functional as F

from simon.core.cards import Card, has_stale_driver, local_gpus, visible_cards
from simon.core.errors import SimonError
from simon.core.hardware import is_out_of_memory


class Build(NamedTuple):
    """One of torch's published builds, and the cards that it runs on."""

    cuda: str
    least_driver: int
    least_capability: tuple[int, int]
    newest_generation: int  # the major number of a compute capability

    def has_kernels_for(self, card: Card) -> bool:
        return card.capability >= self.least_capability and card.capability[0] <= self.newest_generation


# The newest comes first.
BUILDS = (Build("13.0", 580, (7, 5), 12), Build("12.6", 525, (5, 0), 9))
_CHOOSE_THE_CPU = (
    "To use the CPU on purpose, put `CUDA_VISIBLE_DEVICES=` before the command, "
    "or give Snakemake `--config gpus=0`."
)
_CHOOSE_OTHER_CARDS = "name other cards in CUDA_VISIBLE_DEVICES"


def count_gpus() -> int:
    """Count the GPUs that torch finds or, if it finds none, those that the driver lists."""
    with warnings.catch_warnings(action="ignore"):  # `check_gpu` gives the same cause as an error.
        return torch.cuda.device_count() or local_gpus()


def check_all_gpus() -> int:
    """Check each GPU as `check_gpu` does, and return their number."""
    count = count_gpus()
    for index in range(count):
        check_gpu(index)
    return count


def check_gpu(index: int) -> None:
    """Run a few kernels on a GPU. If they fail, raise an error with the cause and the cure."""
    try:
        # Torch's own warnings would advise an install command that changes nothing.
        with warnings.catch_warnings(action="ignore"):
            _run_kernels(torch.device("cuda", index))
    except Exception as error:  # Torch raises several unrelated types here, AssertionError among them.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        lines = [f"torch {torch.__version__} cannot use GPU {index}: {cause}.", _cure(error), _CHOOSE_THE_CPU]
        raise SimonError("\n".join(lines)) from None


def _run_kernels(device: torch.device) -> None:
    """Torch's own kernels, cuBLAS and cuDNN each support their own range of cards, so all three are tried."""
    ones = torch.ones(1, 1, 8, 8, device=device)
    F.conv2d(ones @ ones, ones).item()


def _cure(error: Exception) -> str:
    """Return what the user should do about the error that a GPU gave."""
    if is_out_of_memory(error) or "busy or unavailable" in str(error):
        return f"Another program holds it, which `nvidia-smi` names. Wait for that, or {_CHOOSE_OTHER_CARDS}."
    if has_stale_driver():
        return "NVIDIA's driver was upgraded while it was running. Restart the machine."
    cards = visible_cards()
    if not cards:
        newer, older = BUILDS
        return (
            f"With a driver from {older.least_driver} to {newer.least_driver - 1}, or a card of compute "
            f"capability below {_capability_text(newer.least_capability)}, install this build:\n"
            f"    {_install_command(older)}"
        )
    names = [f"{card.name} (compute capability {_capability_text(card.capability)})" for card in cards]
    distinct_names = " and ".join(dict.fromkeys(names))
    driver = cards[0].driver  # A machine has one driver for all its cards.
    return f"This machine has {distinct_names}, with driver {driver}. {_cure_for(cards, driver)}"


def _cure_for(cards: list[Card], driver: int) -> str:
    """Return which build of torch, and which driver, these cards need."""
    suitable = [build for build in BUILDS if all(build.has_kernels_for(card) for card in cards)]
    if not suitable:
        return f"No one build of this torch runs on that. If you can, {_CHOOSE_OTHER_CARDS}."
    runnable = [build for build in suitable if driver >= build.least_driver]
    if not runnable:
        build = min(suitable, key=lambda candidate: candidate.least_driver)
        advice = f"Upgrade the driver to {build.least_driver} or later"
        if build.cuda == torch.version.cuda:
            return f"{advice}."
        return f"{advice}, and install the build for CUDA {build.cuda}:\n    {_install_command(build)}"
    if any(build.cuda == torch.version.cuda for build in runnable):
        return "This build of torch suits that, so look for the fault in the driver or in LD_LIBRARY_PATH."
    newest = runnable[0]
    return f"Install the build for CUDA {newest.cuda}:\n    {_install_command(newest)}"


def _install_command(build: Build) -> str:
    """Return the pip command that replaces the installed torch with this build of the same version."""
    tag = "cu" + build.cuda.replace(".", "")
    packages = []
    for name in ("torch", "torchvision"):
        release, _, _installed_tag = version(name).partition("+")
        # Without the tag, pip would find this version installed already and do nothing.
        packages.append(f"{name}=={release}+{tag}")
    index = f"https://download.pytorch.org/whl/{tag}"
    return shlex.join([sys.executable, "-m", "pip", "install", *packages, "--index-url", index])


def _capability_text(capability: tuple[int, int]) -> str:
    major, minor = capability
    return f"{major}.{minor}"

"""open_clip's image towers, and what it knows of their published weights."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from simon.core.errors import SimonError, suggestion
from simon.networks.catalogue import HF_HUB
from simon.networks.checkpoint import read_tensors


def describe(architecture: str, pretrained: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a model's configuration, and the recipe of these weights: activation, colours and address."""
    if architecture.startswith(HF_HUB):
        config, recipe = _describe_on_hub(architecture)
    else:
        config, recipe = _describe_built_in(architecture, pretrained)
    if "vision_cfg" not in config:
        raise SimonError(f"{architecture} has no image tower.")
    return config, recipe | {"quick_gelu": recipe.get("quick_gelu") or config.get("quick_gelu", False)}


def _describe_on_hub(architecture: str) -> tuple[dict[str, Any], dict[str, Any]]:
    import open_clip  # Importing it takes seconds.

    try:
        published = open_clip.factory._get_hf_config(architecture.removeprefix(HF_HUB))
    except (OSError, RuntimeError) as error:
        raise SimonError(f"{architecture} has no open_clip configuration that can be had: {error}") from None
    default_colours = {"mean": open_clip.OPENAI_DATASET_MEAN, "std": open_clip.OPENAI_DATASET_STD}
    return published["model_cfg"], default_colours | published.get("preprocess_cfg", {})


def _describe_built_in(architecture: str, pretrained: str) -> tuple[dict[str, Any], dict[str, Any]]:
    import open_clip

    if architecture not in open_clip.list_models():
        advice = suggestion(architecture, open_clip.list_models())
        raise SimonError(f"{architecture!r} is not an open_clip architecture. {advice}")
    recipe = open_clip.get_pretrained_cfg(architecture, pretrained)
    if not recipe:
        advice = suggestion(pretrained, open_clip.list_pretrained_tags_by_model(architecture))
        raise SimonError(f"open_clip has no weights {pretrained!r} for {architecture}. {advice}")
    return open_clip.get_model_config(architecture), recipe


def skeleton(architecture: str, config: dict[str, Any], quick_gelu: bool) -> nn.ModuleDict:
    """Return the image tower without weights, under the name that checkpoints give it."""
    from open_clip.model import CLIPVisionCfg, _build_vision_tower

    options = config["vision_cfg"] | {"timm_model_pretrained": False, "output_tokens": False}
    vision = CLIPVisionCfg(**options)
    # timm's networks have buffers that no checkpoint holds.
    with torch.device("cpu" if vision.timm_model_name else "meta"):
        tower = _build_vision_tower(config["embed_dim"], vision, quick_gelu)
    # Loading errors call a network by the name of its class.
    named_class: type[nn.ModuleDict] = type(architecture, (nn.ModuleDict,), {})
    return named_class({"visual": tower})


def clip_tensors(path: str | Path) -> dict[str, Tensor]:
    """Return a checkpoint's tensors, without the names of the wrappers that it was trained in.

    torch.compile adds `_orig_mod.` at any depth, and training on several GPUs puts `module.` in front.
    """
    return {
        name.replace("_orig_mod.", "").removeprefix("module."): tensor
        for name, tensor in read_tensors(path).items()
    }


def visual_tensors(path: str | Path, tower: nn.Module) -> dict[str, Tensor]:
    """Return a checkpoint's tensors for the image tower, under the names that `skeleton` has."""
    from open_clip.convert import convert_state_dict

    tensors = convert_state_dict(tower, clip_tensors(path))
    return {name: tensor for name, tensor in tensors.items() if name.startswith("visual.")}

"""open_clip's image towers, and what it knows of their published weights."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from simon.core.errors import SimonError, suggestion
from simon.networks.checkpoint import read_tensors


def describe(architecture: str, pretrained: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """A model's configuration, and the recipe of these weights: activation, colours and address."""
    import open_clip  # takes seconds

    if architecture.startswith("hf-hub:"):
        try:
            config = open_clip.factory._get_hf_config(architecture.removeprefix("hf-hub:"))
        except (OSError, RuntimeError) as error:
            raise SimonError(
                f"{architecture} has no open_clip configuration that can be had: {error}"
            ) from None
        colours = {"mean": open_clip.OPENAI_DATASET_MEAN, "std": open_clip.OPENAI_DATASET_STD}
        model, recipe = config["model_cfg"], colours | config.get("preprocess_cfg", {})
    elif architecture not in open_clip.list_models():
        advice = suggestion(architecture, open_clip.list_models())
        raise SimonError(f"{architecture!r} is not an open_clip architecture. {advice}")
    elif recipe := open_clip.get_pretrained_cfg(architecture, pretrained):
        model = open_clip.get_model_config(architecture)
    else:
        advice = suggestion(pretrained, open_clip.list_pretrained_tags_by_model(architecture))
        raise SimonError(f"open_clip has no weights {pretrained!r} for {architecture}. {advice}")
    if "vision_cfg" not in model:
        raise SimonError(f"{architecture} has no image tower.")
    return model, recipe | {"quick_gelu": recipe.get("quick_gelu") or model.get("quick_gelu", False)}


def skeleton(architecture: str, config: dict[str, Any], quick_gelu: bool) -> nn.ModuleDict:
    """The image tower without weights, under the name that checkpoints give it."""
    from open_clip.model import CLIPVisionCfg, _build_vision_tower

    vision = CLIPVisionCfg(**config["vision_cfg"] | {"timm_model_pretrained": False, "output_tokens": False})
    # timm's networks have buffers that no checkpoint holds.
    with torch.device("cpu" if vision.timm_model_name else "meta"):
        tower = _build_vision_tower(config["embed_dim"], vision, quick_gelu)
    # Loading errors call a network by the name of its class.
    return type(architecture, (nn.ModuleDict,), {})({"visual": tower})  # type: ignore[no-any-return]


def clip_tensors(path: str | Path) -> dict[str, Tensor]:
    """Return a checkpoint's tensors, without the names of the wrappers that it was trained in.

    torch.compile adds `_orig_mod.` at any depth, and training on several GPUs puts `module.` in front.
    """
    return {
        name.replace("_orig_mod.", "").removeprefix("module."): tensor
        for name, tensor in read_tensors(path).items()
    }


def visual_tensors(path: str | Path, tower: nn.Module) -> dict[str, Tensor]:
    from open_clip.convert import convert_state_dict

    tensors = convert_state_dict(tower, clip_tensors(path))
    return {name: tensor for name, tensor in tensors.items() if name.startswith("visual.")}

"""CLIP's text tower."""

from pathlib import Path

import torch
from torch import Tensor

from simon.core.errors import SimonError
from simon.networks.backbones.clip_towers import clip_tensors, describe
from simon.networks.checkpoint import load_strictly

# Any of these in open_clip's configuration asks for another tokeniser or another kind of attention.
_OPTIONS_OF_OTHER_TOWERS = {"hf_tokenizer_name", "hf_model_name", "embed_cls", "no_causal_mask"}


@torch.no_grad()
def embed_texts(
    texts: list[str], path: Path, architecture: str, pretrained: str, device: torch.device
) -> Tensor:
    """Return the texts' embeddings as (N, D) float32 on the CPU, not normalised."""
    from open_clip import tokenize
    from open_clip.model import _build_text_tower, convert_to_custom_text_state_dict

    config, recipe = describe(architecture, pretrained)
    if _OPTIONS_OF_OTHER_TOWERS & config["text_cfg"].keys():
        raise SimonError(f"alignment.caption_weight needs CLIP's own text tower, which {architecture} lacks.")
    tower = _build_text_tower(config["embed_dim"], config["text_cfg"], recipe["quick_gelu"])
    tensors = convert_to_custom_text_state_dict(clip_tensors(path))
    text_tensors = {
        name.removeprefix("text."): tensor for name, tensor in tensors.items() if name.startswith("text.")
    }
    load_strictly(tower, text_tensors, path)
    tower = tower.eval().to(device)
    tokens = tokenize(texts)
    # Attention is causal, so the padding after the longest text changes nothing.
    ends = tokens.argmax(1)  # The token that ends a text has the highest number.
    tokens = tokens[:, : ends.max() + 1].to(device)
    return torch.cat([tower(batch) for batch in tokens.split(256)]).cpu()

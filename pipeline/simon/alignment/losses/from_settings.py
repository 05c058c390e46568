"""Makes the terms that a model's settings ask for, beside the contrastive loss."""

from collections.abc import Mapping
from pkgutil import resolve_name

from simon.alignment.losses import EXTRA_LOSSES
from simon.alignment.losses.caption import CaptionLoss
from simon.alignment.losses.mmd import MMDLoss
from simon.alignment.losses.plugin import LossFunction, PluginLoss
from simon.alignment.losses.term import LossTerm
from simon.alignment.model import Aligner
from simon.core.errors import SimonError


def blended_terms(model: Aligner) -> list[LossTerm]:
    """Return the terms that each take a share of the loss, in the order in which they take it."""
    terms: list[LossTerm] = []
    if model.settings.caption_weight:
        terms.append(CaptionLoss(model, model.settings.caption_weight))
    if model.settings.mmd_epochs:
        terms.append(MMDLoss(model))
    return terms


def extra_terms(model: Aligner, plugin_losses: Mapping[str, LossFunction]) -> dict[str, LossTerm]:
    """Return the terms of `alignment.extra_losses` by name, without those whose weight is 0."""
    terms: dict[str, LossTerm] = {}
    # They are sorted so that the order in which they were typed cannot change how their sum rounds.
    for name, weight in sorted(model.settings.extra_losses.items()):
        if weight == 0:
            continue
        if name in EXTRA_LOSSES:
            term_class = resolve_name(EXTRA_LOSSES[name])
            terms[name] = term_class(model, weight)
        elif name in plugin_losses:
            terms[name] = PluginLoss(model, weight, plugin_losses[name])
        else:
            raise SimonError(f"alignment.extra_losses names {name}, but no function was given for it.")
    return terms

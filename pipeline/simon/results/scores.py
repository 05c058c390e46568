"""Puts a run's scores into words."""

from collections.abc import Sequence
from typing import Any

_CONFOUNDED = (
    "A trial's time in its recording predicts its image, as it does when trials are blocked by class. Slow "
    "drift could then give such scores with no response to any image. Show the images in a random order."
)


def describe_scores(scores: dict[str, Any]) -> str:
    """Return one line with each score, its chance level and the verdict."""
    chance = scores["chance"]
    gallery = f"among {describe_sizes(scores['gallery_sizes'])} images"
    if scores["folds"]:
        gallery += f" in each of {scores['folds']} folds"
    text = (
        f"{describe_top_k(scores)} {gallery} (chance {chance['top1']:.1f}% and {chance['top5']:.1f}%), "
        f"mean rank {scores['mean_rank']:.1f} (chance {chance['mean_rank']:.1f}), "
        f"pairwise {scores['pairwise']:.1f}% (chance 50%), p = {scores['p_value']:.4f}"
    )
    if scores["selection"]["uses_test_images"]:
        text += ", with the epoch chosen on the test images"
    if scores.get("confounded_by_time"):
        text += ", which is not above chance, since time alone predicts the image"
    elif not scores["above_chance"]:
        text += ", which is not above chance"
    return text


def notes_of(scores: dict[str, Any]) -> list[str]:
    """Return what a reader of these scores must be told."""
    notes = list(scores.get("notes", []))
    if scores.get("confounded_by_time"):
        notes.append(_CONFOUNDED)
    return notes


def describe_sizes(sizes: Sequence[int]) -> str:
    """Return "40" if the folds' galleries all have that size, and "39 to 41" if they differ."""
    return str(sizes[0]) if min(sizes) == max(sizes) else f"{min(sizes)} to {max(sizes)}"


def describe_top_k(scores: dict[str, Any]) -> str:
    return f"top-1 {scores['top1']:.1f}%, top-5 {scores['top5']:.1f}%"

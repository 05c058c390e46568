"""The sentences of a caption that say how its numbers were made."""

from collections import defaultdict

import pandas as pd

from simon.alignment.chance import chance_levels
from simon.core.errors import join_names
from simon.results.exhibits import Exhibit
from simon.results.experiments import label
from simon.results.report.names import axis_name, value_name
from simon.results.report.score_frame import QUOTED


def statistics_notes(exhibit: Exhibit, frame: pd.DataFrame) -> list[str]:
    """Return the notes that explain the means, intervals, tests and marks of a `score_frame`."""
    trained = frame[frame.source != QUOTED]
    subjects = int(trained.subjects.iloc[0])
    folds = trained.folds.iloc[0]
    notes = [_means_note(exhibit, subjects, gallery_size=int(trained.gallery_size.iloc[0]))]
    if trained.galleries_differ.any():
        notes.append(
            "The galleries differ in size, so every score is that among the smallest: the exact mean over "
            "all ways to draw that many images."
        )
    if trained.confounded_by_time.any():
        notes.append("In some runs time alone predicts the image, so their scores are not above chance.")
    if pd.notna(folds):
        notes.append(
            f"{folds:.0f} folds of whole concepts are pooled, and each image is ranked within its own."
        )
    if (trained.protocol == "inter").any():
        notes.append(f"An inter-subject model is trained on the other {subjects - 1}.")
    if trained.top1_difference.notna().any():
        notes.append(_test_note(exhibit, subjects))
    if (frame.source == QUOTED).any():
        notes.append("† marks figures that are quoted from the paper, with its mean of ten subjects.")
    if trained.uses_test_images.any():
        notes.append("‡ marks runs whose epoch was chosen on the test images.")
    return notes


def _means_note(exhibit: Exhibit, subjects: int, gallery_size: int) -> str:
    chance = chance_levels(gallery_size)["top1"]
    scale = f"Percent among {gallery_size} images, where chance is {chance:.1f} for top-1."
    seeds = f"{len(exhibit.seeds)} seeds" if len(exhibit.seeds) > 1 else f"seed {exhibit.seeds[0]}"
    if subjects > 1:
        return f"{scale} Means over {subjects} subjects and {seeds}, with 95% intervals over subjects."
    return f"{scale} One subject and {seeds}, with 95% intervals over images."


def _test_note(exhibit: Exhibit, subjects: int) -> str:
    against = exhibit.experiment.against
    baseline = ", ".join(f"{axis_name(axis).lower()} {value_name(label(against[axis]))}" for axis in against)
    unit = "subjects" if subjects > 1 else "images"
    return (
        f"* marks p < 0.05 against {baseline}, in a paired t-test over {unit} with Holm's correction "
        "within each metric."
    )


def provenance_notes(exhibit: Exhibit) -> list[str]:
    """Return the notes on what differs from each method as it is defined, and on what was left out."""
    notes = []
    departures = _describe_departures(exhibit)
    if departures:
        notes.append(f"Not as published: {departures}.")
    if exhibit.left_out:
        notes.append(f"Some cells are left out, since {join_names(exhibit.left_out, most=20)}.")
    return notes


def _describe_departures(exhibit: Exhibit) -> str:
    """Return text such as "intra.epochs = 1; for NICE, intra.batch_size = 8". Shared ones come first."""
    methods_by_departure: dict[str, list[str]] = defaultdict(list)
    for cell in exhibit.cells:
        for departure in cell.departures:
            if cell.method not in methods_by_departure[departure]:
                methods_by_departure[departure].append(cell.method)

    all_methods = {cell.method for cell in exhibit.cells}
    departures_by_opening: dict[str, list[str]] = defaultdict(list)
    for departure, methods in methods_by_departure.items():
        opening = ""
        if set(methods) != all_methods:
            opening = f"for {join_names(map(value_name, methods), most=20)}, "
        departures_by_opening[opening].append(departure)
    groups = sorted(departures_by_opening.items())
    return "; ".join(opening + ", ".join(departures) for opening, departures in groups)

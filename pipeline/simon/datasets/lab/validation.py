"""What `simon validate` reports of a lab's study."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from simon.config.settings import Settings
from simon.core.errors import join_names
from simon.datasets.common.findings import Findings
from simon.datasets.common.layout import SPLITS
from simon.datasets.dataset import Stimulus
from simon.datasets.lab.design import design_of, label_images
from simon.datasets.lab.events import Event, images_of
from simon.datasets.lab.folds import dealing_order, split_by_fold
from simon.datasets.lab.signal_checks import SignalChecks
from simon.datasets.lab.study import Study
from simon.datasets.lab.subject import LabSubject, open_recording
from simon.eeg.recording import Recording


def validate_study(
    study: Study, is_bids: bool, settings: Settings, epoch_settings: Mapping[str, Any], findings: Findings
) -> None:
    """Add what the tables, the recordings and the images hold, and their faults, to the findings."""
    findings.problems += study.problems
    if not study.events:
        return
    findings.found += _describe_tables(study)
    epoch_settings = {**epoch_settings, "window": settings.epochs.window}
    order = dealing_order(study)
    checks = SignalChecks(settings, findings)
    for name, events in sorted(study.events.items()):
        recordings = _open_recordings(study, name, is_bids, epoch_settings, findings)
        findings.found.append(_describe_subject(name, events, study.has_split))
        events = [event for event in events if event.recording in recordings]
        if not study.has_split:
            events = split_by_fold(events, order, fold=1, folds=settings.dataset.folds)
        places = {file: study.place_of(file) for file in recordings}
        checks.check_subject(LabSubject(name, events, recordings, epoch_settings), places)
    checks.compare_subjects()
    _check_images(study, findings)


def _open_recordings(
    study: Study, subject: str, is_bids: bool, epoch_settings: Mapping[str, Any], findings: Findings
) -> dict[str, Recording]:
    """Return those of a subject's recordings that can be opened, and report the others."""
    missing = study.missing_recordings.get(subject, {})
    findings.problems += missing.values()
    recordings = {}
    for file in sorted({event.recording for event in study.events[subject]} - missing.keys()):
        with findings.noting_errors(study.place_of(file)):
            n_epochs = study.epoch_counts.get(file)
            recordings[file] = open_recording(study.folder, file, n_epochs, is_bids, epoch_settings)
    return recordings


def _check_images(study: Study, findings: Findings) -> None:
    labels = label_images(study)
    # Training images come first, so that a message calls the test image the copy.
    images = sorted(labels, key=lambda image: labels[image] != "train")
    stimuli = [
        Stimulus(image, labels[image], study.concepts[image], str(study.folder / image)) for image in images
    ]
    places = {image: study.place_of(image) for image in images}
    findings.check_images(stimuli, places, has_folds=not study.has_split)


def _describe_tables(study: Study) -> list[str]:
    lines = _describe_splits(study) if study.has_split else [_describe_folds(study)]
    concepts = sorted(set(study.concepts.values()))
    lines.append(f"An image's concept is {study.concept_rule}: {join_names(concepts)}")
    if study.categories:
        lines.append(f"Categories: {join_names(sorted(set(study.categories.values())), most=12)}")
    if study.skipped:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in study.skipped.items())
        lines.append(f"Rows that are skipped: {causes}")
    if study.ignored_columns:
        lines.append(f"Columns that are not read: {join_names(study.ignored_columns)}")
    return lines


def _describe_splits(study: Study) -> list[str]:
    lines = []
    concepts = {}
    for split in SPLITS:
        images = images_of(study.all_events(), split)
        concepts[split] = {study.concepts[image] for image in images}
        lines.append(f"{split}: {len(images):,} images of {len(concepts[split]):,} concepts")
    if design_of(study).counterbalanced:
        lines.append(
            "Some subjects' test images are others' training images, so only intra-subject runs are made."
        )
    elif shared := concepts["train"] & concepts["test"]:
        lines.append(f"{len(shared):,} concepts are in both splits, so retrieval is not zero-shot.")
    return lines


def _describe_folds(study: Study) -> str:
    concepts = {study.concepts[image] for image in study.images}
    return (
        f"No split is given, so {len(study.images):,} images of {len(concepts):,} concepts are "
        f"cross-validated in {study.settings.folds} folds. The losses below are those of the first."
    )


def _describe_subject(name: str, events: list[Event], has_split: bool) -> str:
    n_sessions = len({event.session for event in events})
    sessions = "1 session" if n_sessions == 1 else f"{n_sessions} sessions"
    if not has_split:
        return f"{name}: {sessions}, {len(events):,} events"
    counts = Counter(event.split for event in events)
    return f"{name}: {sessions}, {counts['train']:,} training and {counts['test']:,} test events"

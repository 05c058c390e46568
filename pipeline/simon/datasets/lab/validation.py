"""What `simon validate` reports of a lab's study."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations, compress, product
from typing import Any

import numpy as np

from simon.config.settings import Settings
from simon.core.errors import SimonError, join_names, suggestion
from simon.core.files import digest
from simon.datasets.cleaning import Cleaner
from simon.datasets.dataset import Stimulus
from simon.datasets.findings import Findings
from simon.datasets.lab.design import design_of, label_images
from simon.datasets.lab.events import Event, Study
from simon.datasets.lab.folds import dealing_order, split_by_fold
from simon.datasets.lab.subject import LabSubject, open_recording, places_of
from simon.datasets.layout import SPLITS
from simon.datasets.trial_log import TrialLog, refuse_shared_trials
from simon.eeg.channels import in_order, select_channels
from simon.eeg.epoched import EpochedRecording
from simon.eeg.filtering import find_line_noise
from simon.eeg.recording import Recording
from simon.eeg.sensors import is_matched

_SAMPLED_TRIALS = 1000  # of each session
_KINDS = {"eeg": "EEG channels", "mag": "magnetometers", "grad": "gradiometers"}


def validate_study(
    study: Study, is_bids: bool, settings: Settings, epoch_settings: Mapping[str, Any], findings: Findings
) -> None:
    findings.problems += study.problems
    if not study.events:
        return
    findings.found += _describe_tables(study)
    epoch_settings = {**epoch_settings, "window": settings.epochs.window}
    order = {} if study.has_split else dealing_order(study)
    subjects, logs = [], {}
    for name, events in sorted(study.events.items()):
        recordings = {}
        missing = study.missing_recordings.get(name, {})
        findings.problems += missing.values()
        for file in sorted({event.recording for event in events} - missing.keys()):
            with findings.noting_errors(study.place_of(file)):
                n_epochs = study.epoch_counts.get(file)
                recordings[file] = open_recording(study.folder, file, n_epochs, is_bids, epoch_settings)
        findings.found.append(_describe_subject(name, events))
        if order:
            events = split_by_fold(events, order, 1, settings.dataset.folds)
        subject = LabSubject(
            name, [e for e in events if e.recording in recordings], recordings, epoch_settings
        )
        if _check_subject(study, subject, findings):
            subjects.append(subject)
            with findings.noting_errors(name):
                logs[name] = _check_trials(subject, findings)
    for name, other in combinations(logs, 2):
        with findings.noting_errors():
            refuse_shared_trials(name, logs[name], other, logs[other])
    _check_channels(settings, subjects, findings)
    labels = label_images(study)
    images = sorted(labels, key=lambda image: labels[image] != "train")
    stimuli = [
        Stimulus(image, labels[image], study.concepts[image], str(study.folder / image)) for image in images
    ]
    findings.check_images(stimuli, {image: study.place_of(image) for image in images}, not study.has_split)


def _describe_tables(study: Study) -> list[str]:
    lines = _describe_splits(study) if study.has_split else [_describe_folds(study)]
    lines.append(
        f"An image's concept is {study.concept_rule}: {join_names(sorted(set(study.concepts.values())))}"
    )
    if study.categories:
        lines.append(f"Categories: {join_names(sorted(set(study.categories.values())), most=12)}")
    if study.skipped:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in study.skipped.items())
        lines.append(f"Rows that are skipped: {causes}")
    if study.ignored_columns:
        lines.append(f"Columns that are not read: {join_names(study.ignored_columns)}")
    return lines


def _describe_splits(study: Study) -> list[str]:
    lines, events = [], [event for own in study.events.values() for event in own]
    concepts = {split: {event.concept for event in events if event.split == split} for split in SPLITS}
    for split in SPLITS:
        images = {event.image for event in events if event.split == split}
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


def _describe_subject(name: str, events: list[Event]) -> str:
    sessions, counts = len({event.session for event in events}), Counter(event.split for event in events)
    trials = (
        f"{counts['train']:,} training and {counts['test']:,} test"
        if not counts[None]
        else f"{len(events):,}"
    )
    return f"{name}: {sessions} {'session' if sessions == 1 else 'sessions'}, {trials} events"


def _check_subject(study: Study, subject: LabSubject, findings: Findings) -> bool:
    """Report each recording, and then all the trials. Return whether the subject can be trained on."""
    known_problems = len(findings.problems)
    for file, recording in subject.recordings.items():
        with findings.noting_errors(study.place_of(file)):
            findings.found.append(f"  {file}: {'; '.join(_check_recording(subject, recording))}")
    if len(findings.problems) > known_problems or not subject.images["train"]:
        return False
    with findings.noting_errors(subject.name):
        findings.found += [f"  {warning}" for warning in subject.check()]
    return True


def _check_recording(subject: LabSubject, recording: Recording) -> list[str]:
    """Return its facts, or raise its fault."""
    events, losses, sensors = (
        subject.by_recording[recording.name],
        subject.losses(recording.name),
        recording.sensors,
    )
    is_whole = np.ones(len(events), bool)
    for is_lost in recording.losses(places_of(events), subject.cutting).values():
        is_whole &= ~is_lost
    if not is_whole.any():
        raise SimonError(f"{recording.name} has no event with a whole epoch outside the bad spans.")
    subject.cut(list(compress(events, is_whole))[-1:], sensors.names)  # finds a file that was cut short

    kinds = " and ".join(f"{count} {_KINDS[kind]}" for kind, count in Counter(sensors.kinds.values()).items())
    facts = [f"{len(events):,} events, {kinds} at {recording.rate:g} Hz"]
    if isinstance(recording, EpochedRecording):
        facts.append(f"epochs of {recording.data.tmin:g} to {recording.data.tmax:g} s")
    elif recording.data.first_time:
        facts.append(f"its first sample is at {recording.data.first_time:g} s")
    if noise := find_line_noise(recording.excerpt(), recording.rate):
        facts.append(f"line noise at {noise.frequency} Hz, {noise.decibels:.0f} dB above its neighbours")
    else:
        facts.append("no line noise")
    facts.append(f"groups go by {sensors.placement[1]}")
    for title, names in (
        ("marked bad", sensors.bad),
        ("ignored", sensors.ignored),
        ("not EEG", sensors.others),
    ):
        if names:
            facts.append(f"{title}: {join_names(names, most=12)}")
    for cause, is_lost in losses.items():
        if is_lost.any():
            facts.append(f"{is_lost.sum():,} lost {cause.replace('_', ' ')}")
    return facts


def _check_trials(subject: LabSubject, findings: Findings) -> TrialLog:
    """Clean a sample of each session's trials as the job would, report the losses, and return its log."""
    sample = []
    for session in subject.sessions:
        # Images are sampled by their names, so that a copy of a recording gives the same trials.
        events = [event for event in subject.events if event.session == session]
        sample += sorted(events, key=lambda event: digest(event.image))[:_SAMPLED_TRIALS]
    recordings = {event.recording: subject.recordings[event.recording] for event in sample}
    sampled = LabSubject(
        subject.name, sorted(sample), recordings, {**subject.settings, "overlapping": "keep"}
    )
    cleaner = Cleaner(sampled, subject.channels, subject.settings.get("reject"))
    logs, kept, rejected_for = [], 0, Counter[str]()
    for split, session in product(filter(sampled.images.get, SPLITS), sampled.sessions):
        trials, notes = cleaner.read(session, split)
        findings.found += [f"  {warning}" for warning in notes["warnings"]]
        logs.append(TrialLog.of(trials, sampled.images[split], split))
        kept += len(trials.sums)
        if channel := notes.get(f"{split}_most_rejected_for"):
            rejected_for[channel] += notes[f"{split}_trials_rejected"]
    if rejected_for:
        share, channel = (
            rejected_for.total() / (rejected_for.total() + kept),
            rejected_for.most_common()[0][0],
        )
        findings.found.append(
            f"  epochs.reject will drop about {share:.0%} of the trials, most often for {channel}."
        )
    elif cleaner.reject:
        findings.found.append("  epochs.reject will drop about 0% of the trials.")
    return TrialLog.joined(logs)


def _check_channels(settings: Settings, subjects: list[LabSubject], findings: Findings) -> None:
    """Show the channels that each protocol takes."""
    if not subjects:
        return
    in_files = {name for s in subjects for each in s.recordings.values() for name in each.sensors.ignored}
    for pattern in settings.dataset.ignore_channels:
        if not any(is_matched(name, pattern) for name in in_files):
            advice = suggestion(pattern, subjects[0].channels)
            findings.problems.append(
                f"dataset.ignore_channels: no recording has a channel {pattern}. {advice}"
            )
    selections = [("intra", settings.intra, each.name, each.channels, each.regions) for each in subjects]
    if len(subjects) > 1:
        shared = in_order(set.intersection(*(set(subject.channels) for subject in subjects)))
        selections.append(
            ("inter", settings.inter, "the set that all subjects share", shared, subjects[0].regions)
        )
    for protocol, training, who, recorded, regions in selections:
        with findings.noting_errors(f"{protocol}.channels"):
            taken, note = select_channels(training.channels, recorded, regions, who)
            findings.found.append(f"{protocol}.channels: {len(taken)} of {who}: {join_names(taken, most=64)}")
            if note:
                findings.found.append(f"  {note}")

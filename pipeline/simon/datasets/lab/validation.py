"""What `simon validate` reports of a lab's study."""

from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from simon.datasets.findings import Findings
from simon.datasets.lab.events import Study
from simon.datasets.lab.subject import LabSubject
from simon.datasets.layout import SPLITS
from simon.eeg.channels import in_order, select_channels
from simon.eeg.epoching import Window
from simon.errors import SimonError, listing
from simon.settings import Settings


def validate_study(
    study: Study, is_bids: bool, settings: Settings, more: dict[str, Any], findings: Findings
) -> None:
    findings.problems += study.problems
    events = [event for own in study.events.values() for event in own]
    images = {split: {event.image for event in events if event.split == split} for split in SPLITS}
    concepts = {split: {event.concept for event in events if event.split == split} for split in SPLITS}
    findings.found += [f"{s}: {len(images[s]):,} images of {len(concepts[s]):,} concepts" for s in SPLITS]
    if shared := concepts["train"] & concepts["test"]:
        findings.found.append(f"{len(shared):,} concepts are in both splits, so retrieval is not zero-shot.")
    findings.found.append(f"An image's concept is {study.concept_rule}.")
    if study.skipped:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in study.skipped.items())
        findings.found.append(f"Rows that are skipped: {causes}")
    if study.ignored_columns:
        findings.found.append(f"Columns that are not read: {listing(study.ignored_columns)}")
    channels = {}
    for name, own in sorted(study.events.items()):
        window, counts = settings.epochs.window, Counter(e.split for e in own)
        subject = LabSubject(name, study.folder, sorted(own), is_bids, {"window": window, **more})
        findings.found.append(
            f"{name}: {len(subject.sessions)} sessions, "
            f"{counts['train']:,} training and {counts['test']:,} test events"
        )
        known_problems = len(findings.problems)
        for recording in sorted(subject.by_recording):
            with findings.noting_errors(study.place_of(recording)):
                _recording(subject, recording, window, findings)
        if len(findings.problems) == known_problems and counts["train"]:
            with findings.noting_errors(name):
                subject.check()
        with suppress(SimonError):  # reported above
            channels[name] = subject.channels, subject.regions
    _channels(settings, channels, findings)
    findings.check_images(
        {str(study.folder / i): study.place_of(i) for i in sorted(images["train"] | images["test"])}
    )


def _recording(subject: LabSubject, name: str, window: Window, findings: Findings) -> None:
    recording, losses = subject.open(name), subject.losses(name, window)
    onsets = np.array([event.onset for event in subject.by_recording[name]])
    if not (usable := onsets[~np.any(list(losses.values()), axis=0)]).size:
        raise SimonError(f"{recording.name} has no event with a whole epoch outside the bad spans.")
    recording.cut(
        usable.max(keepdims=True), recording.sensors.names, window
    )  # finds a file that was cut short
    facts = [
        f"{len(onsets):,} events, {len(recording.sensors.names)} EEG channels at {recording.rate:g} Hz",
        *[f"its first sample is at {recording.data.first_time:g} s"] * bool(recording.data.first_time),
        *[f"marked bad: {listing(recording.sensors.bad)}"] * bool(recording.sensors.bad),
        *[f"not EEG: {listing(recording.sensors.others)}"] * bool(recording.sensors.others),
        *(
            f"{which.sum():,} lost {cause.replace('_', ' ')}"
            for cause, which in losses.items()
            if which.any()
        ),
    ]
    findings.found.append(f"  {recording.name}: {'; '.join(facts)}")


def _channels(
    settings: Settings, caps: dict[str, tuple[list[str], dict[str, str]]], findings: Findings
) -> None:
    """Show the channels that each protocol takes. `caps` has each subject's channels and their regions."""
    selections = [("intra", name, *cap) for name, cap in caps.items()]
    if len(caps) > 1:
        shared = in_order(set.intersection(*(set(channels) for channels, _ in caps.values())))
        selections.append(("inter", "the set that all subjects share", shared, next(iter(caps.values()))[1]))
    for protocol, who, recorded, regions in selections:
        wanted = settings.intra.channels if protocol == "intra" else settings.inter.channels
        with findings.noting_errors(f"{protocol}.channels"):
            taken, note = select_channels(wanted, recorded, regions, who)
            findings.found.append(f"{protocol}.channels: {len(taken)} of {who}: {listing(taken, most=64)}")
            if note:
                findings.found.append(f"  {note}")

"""What `simon validate` reports of subjects' recordings, trials and channels."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations, compress

import numpy as np

from simon.config.settings import Settings
from simon.core.errors import SimonError, join_names, suggestion
from simon.core.files import digest
from simon.datasets.common.cleaning import Cleaner
from simon.datasets.common.findings import Findings
from simon.datasets.common.layout import SPLITS
from simon.datasets.common.trial_log import TrialLog, refuse_shared_trials
from simon.datasets.lab.subject import LabSubject, places_of
from simon.eeg.channels import Regions, in_order, select_channels
from simon.eeg.epoched import EpochedRecording
from simon.eeg.filtering import find_line_noise
from simon.eeg.recording import Recording
from simon.eeg.sensors import is_matched

_SAMPLED_TRIALS = 1000  # of each session
_SENSOR_NAMES = {"eeg": "EEG channels", "mag": "magnetometers", "grad": "gradiometers"}


class SignalChecks:
    """Checks the subjects one at a time, and then compares those that can be trained on."""

    def __init__(self, settings: Settings, findings: Findings) -> None:
        self._settings = settings
        self._findings = findings
        self._sound_subjects: list[LabSubject] = []
        self._logs: dict[str, TrialLog] = {}  # by subject

    def check_subject(self, subject: LabSubject, places: Mapping[str, str]) -> None:
        """Report each recording and, if all are sound, the trials. `places` has the row that names a file."""
        findings = self._findings
        known_problems = len(findings.problems)
        for file, recording in subject.recordings.items():
            with findings.noting_errors(places.get(file, "")):
                facts = _describe_recording(subject, recording)
                findings.found.append(f"  {file}: {'; '.join(facts)}")
        if len(findings.problems) > known_problems or not subject.images["train"]:
            return
        self._sound_subjects.append(subject)
        with findings.noting_errors(subject.name):
            findings.found += [f"  {warning}" for warning in subject.check()]
        with findings.noting_errors(subject.name):
            self._logs[subject.name] = self._check_trials(subject)

    def compare_subjects(self) -> None:
        """Report any signal that two subjects share, and the channels that each protocol takes."""
        for name, other in combinations(self._logs, 2):
            with self._findings.noting_errors():
                refuse_shared_trials(name, self._logs[name], other, self._logs[other])
        subjects = self._sound_subjects
        if not subjects:
            return
        self._check_ignored_channels()
        for subject in subjects:
            wanted = self._settings.intra.channels
            self._show_channels("intra", wanted, subject.name, subject.channels, subject.regions)
        if len(subjects) > 1:
            wanted = self._settings.inter.channels
            shared = in_order(set.intersection(*(set(subject.channels) for subject in subjects)))
            self._show_channels(
                "inter", wanted, "the set that all subjects share", shared, subjects[0].regions
            )

    def _check_trials(self, subject: LabSubject) -> TrialLog:
        """Clean a sample of each session's trials as the job would, report the losses, and return its log."""
        sample = _sample_of(subject)
        cleaner = Cleaner(sample, subject.channels, subject.settings.get("reject"))
        logs = []
        n_kept = 0
        rejected_by_channel: Counter[str] = Counter()
        for split in SPLITS:
            if not sample.images[split]:
                continue
            for session in sample.sessions:
                trials, notes = cleaner.read(session, split)
                self._findings.found += [f"  {warning}" for warning in notes["warnings"]]
                logs.append(TrialLog.of(trials, sample.images[split], split))
                n_kept += len(trials.sums)
                if channel := notes.get(f"{split}_most_rejected_for"):
                    rejected_by_channel[channel] += notes[f"{split}_trials_rejected"]
        if cleaner.reject:
            self._findings.found.append(_describe_rejection(rejected_by_channel, n_kept))
        return TrialLog.joined(logs)

    def _check_ignored_channels(self) -> None:
        ignored = set()
        for subject in self._sound_subjects:
            for recording in subject.recordings.values():
                ignored.update(recording.sensors.ignored)
        for pattern in self._settings.dataset.ignore_channels:
            if not any(is_matched(name, pattern) for name in ignored):
                advice = suggestion(pattern, self._sound_subjects[0].channels)
                self._findings.problems.append(
                    f"dataset.ignore_channels: no recording has a channel {pattern}. {advice}"
                )

    def _show_channels(
        self, protocol: str, wanted: str | list[str], whose: str, recorded: list[str], regions: Regions
    ) -> None:
        setting = f"{protocol}.channels"
        with self._findings.noting_errors(setting):
            taken, note = select_channels(wanted, recorded, regions, whose)
            self._findings.found.append(f"{setting}: {len(taken)} of {whose}: {join_names(taken, most=64)}")
            if note:
                self._findings.found.append(f"  {note}")


def _sample_of(subject: LabSubject) -> LabSubject:
    """Return the subject with only some of each session's events, of which none is dropped for overlap."""
    sample = []
    for session in subject.sessions:
        events = [event for event in subject.events if event.session == session]
        # Images are sampled by their names, so that a copy of a recording gives the same trials.
        sample += sorted(events, key=lambda event: digest(event.image))[:_SAMPLED_TRIALS]
    recordings = {event.recording: subject.recordings[event.recording] for event in sample}
    return LabSubject(subject.name, sorted(sample), recordings, {**subject.settings, "overlapping": "keep"})


def _describe_rejection(rejected_by_channel: Counter[str], n_kept: int) -> str:
    if not rejected_by_channel:
        return "  epochs.reject will drop about 0% of the trials."
    share = rejected_by_channel.total() / (rejected_by_channel.total() + n_kept)
    worst = max(rejected_by_channel, key=lambda channel: rejected_by_channel[channel])
    return f"  epochs.reject will drop about {share:.0%} of the trials, most often for {worst}."


def _describe_recording(subject: LabSubject, recording: Recording) -> list[str]:
    """Return the facts of a recording, in words. Raise if it gives no trial."""
    losses = subject.losses(recording.name)
    _cut_the_last_trial(subject, recording)

    sensors = recording.sensors
    n_events = len(subject.events_by_recording[recording.name])
    counts = [f"{count} {_SENSOR_NAMES[kind]}" for kind, count in Counter(sensors.kinds.values()).items()]
    facts = [f"{n_events:,} events, {' and '.join(counts)} at {recording.rate:g} Hz"]
    if isinstance(recording, EpochedRecording):
        facts.append(f"epochs of {recording.data.tmin:g} to {recording.data.tmax:g} s")
    elif recording.data.first_time:
        facts.append(f"its first sample is at {recording.data.first_time:g} s")
    if noise := find_line_noise(recording.excerpt(), recording.rate):
        facts.append(f"line noise at {noise.frequency} Hz, {noise.decibels:.0f} dB above its neighbours")
    else:
        facts.append("no line noise")
    facts.append(f"groups go by {sensors.placement.basis}")
    unused_channels = {"marked bad": sensors.bad, "ignored": sensors.ignored, "not EEG": sensors.others}
    for reason, names in unused_channels.items():
        if names:
            facts.append(f"{reason}: {join_names(names, most=12)}")
    for cause, is_lost in losses.items():
        if is_lost.any():
            facts.append(f"{is_lost.sum():,} lost {cause.replace('_', ' ')}")
    return facts


def _cut_the_last_trial(subject: LabSubject, recording: Recording) -> None:
    """Raise if a recording has no whole epoch, or if its file was cut short."""
    events = subject.events_by_recording[recording.name]
    is_whole = np.ones(len(events), bool)
    for is_lost in recording.losses(places_of(events), subject.cutting).values():
        is_whole &= ~is_lost
    if not is_whole.any():
        raise SimonError(f"{recording.name} has no event with a whole epoch outside the bad spans.")
    *_, last_event = compress(events, is_whole)
    subject.cut([last_event], recording.sensors.names)

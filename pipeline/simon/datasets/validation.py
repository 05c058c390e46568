"""What `simon validate` reports: what a data set holds, and all that is wrong with it."""

from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from simon.artifact import simulated_mark
from simon.datasets.layout import SPLITS
from simon.datasets.own import OwnDataset
from simon.datasets.photographs import read_stimulus
from simon.datasets.sessions import OwnSubject
from simon.eeg.channels import in_order, select_channels
from simon.eeg.epoching import Window
from simon.errors import SimonError, listing
from simon.plan import Plan
from simon.settings import PROTOCOLS


@dataclass
class Findings:
    found: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def attempt(self, check: Callable[..., object], *arguments: object, place: str = "") -> bool:
        try:
            check(*arguments)
        except SimonError as error:
            self.problems.append(f"{place}: {error}" if place else str(error))
            return False
        return True

    def __str__(self) -> str:
        problems = list(dict.fromkeys(self.problems))
        verdict = f"{len(problems):,} problem{'s' * (len(problems) > 1)}:" if problems else "No problems."
        return "\n".join([*self.found, "", verdict, *(f"  {problem}" for problem in problems)])


def validate(plan: Plan) -> Findings:
    findings = Findings([plan.dataset.folder + simulated_mark(plan.dataset.simulated)])
    if isinstance(plan.dataset, OwnDataset):
        _own(plan, plan.dataset, findings)
    else:
        _things(plan, findings)
    return findings


def _images(findings: Findings, paths: Iterable[tuple[str, str]]) -> None:
    """Each path comes with the place that names it."""

    def check(path: str, place: str) -> list[str]:
        (own := Findings()).attempt(read_stimulus, path, True, place=place)
        return own.problems

    with ThreadPoolExecutor(8) as pool:
        findings.problems += [
            problem for own in pool.map(lambda pair: check(*pair), paths) for problem in own
        ]


def _things(plan: Plan, findings: Findings) -> None:
    images = plan.dataset.image_sources().values()
    for source in (*images, *(plan.dataset.eeg_sources(subject)["recordings"] for subject in plan.subjects)):
        if findings.attempt(plan.dataset.needs_download, source):
            count = len(source.files(plan.root))
            findings.found.append(f"{source.path}: " + (f"{count:,} files" if count else "to be downloaded"))
    _images(findings, ((path, "") for source in images for path in source.files(plan.root).values()))
    findings.found.append("The recordings' content is checked when their epochs are cut.")


def _own(plan: Plan, dataset: OwnDataset, findings: Findings) -> None:
    study = dataset.study
    findings.problems += study.problems
    events = [event for own in study.events.values() for event in own]
    images = {split: {event.image for event in events if event.split == split} for split in SPLITS}
    concepts = {split: {event.concept for event in events if event.split == split} for split in SPLITS}
    findings.found += [f"{s}: {len(images[s]):,} images of {len(concepts[s]):,} concepts" for s in SPLITS]
    if shared := concepts["train"] & concepts["test"]:
        findings.found.append(f"{len(shared):,} concepts are in both splits, so retrieval is not zero-shot.")
    if study.ignored_columns:
        findings.found.append(f"Columns that are not read: {listing(study.ignored_columns)}")
    channels = {}
    for name, own in sorted(study.events.items()):
        subject, counts = (
            OwnSubject(study.folder, sorted(own), dataset.name == "bids"),
            Counter(e.split for e in own),
        )
        findings.found.append(
            f"{name}: {len(subject.sessions)} sessions, "
            f"{counts['train']:,} training and {counts['test']:,} test events"
        )
        window = plan.settings.epochs.window
        are_sound = [
            findings.attempt(
                _recording, subject, recording, window, findings, place=study.place_of(recording)
            )
            for recording in sorted(subject.by_recording)
        ]
        if all(are_sound) and counts["train"]:
            findings.attempt(subject.check_overlaps, window, place=name)
        with suppress(SimonError):  # reported above
            channels[name] = subject.channels
    _channels(plan, channels, findings)
    _images(
        findings,
        ((str(study.folder / i), study.place_of(i)) for i in sorted(images["train"] | images["test"])),
    )


def _recording(subject: OwnSubject, name: str, window: Window, findings: Findings) -> None:
    recording, losses = subject.open(name), subject.losses(name, window)
    onsets = np.array([event.onset for event in subject.by_recording[name]])
    if not (usable := onsets[~np.any(list(losses.values()), axis=0)]).size:
        raise SimonError(f"{recording.name} has no event with a whole epoch outside the bad spans.")
    recording.cut(usable.max(keepdims=True), recording.channels, window)  # finds a file that was cut short
    facts = [
        f"{len(onsets):,} events, {len(recording.channels)} EEG channels at {recording.rate:g} Hz",
        *[f"its first sample is at {recording.data.first_time:g} s"] * bool(recording.data.first_time),
        *[f"marked bad: {listing(recording.bad_channels)}"] * bool(recording.bad_channels),
        *[f"not EEG: {listing(recording.other_channels)}"] * bool(recording.other_channels),
        *(
            f"{which.sum():,} lost {cause.replace('_', ' ')}"
            for cause, which in losses.items()
            if which.any()
        ),
    ]
    findings.found.append(f"  {recording.name}: {'; '.join(facts)}")


def _channels(plan: Plan, channels: dict[str, list[str]], findings: Findings) -> None:
    for protocol in PROTOCOLS[: len(channels)]:
        wanted = plan.settings.training(protocol).channels
        shared = {"the set that all subjects share": in_order(set.intersection(*map(set, channels.values())))}
        for who, names in (channels if protocol == "intra" else shared).items():
            if findings.attempt(select_channels, wanted, names, who, place=f"{protocol}.channels"):
                findings.found.append(
                    f"{protocol}.channels: {len(select_channels(wanted, names, who))} of {who}"
                )

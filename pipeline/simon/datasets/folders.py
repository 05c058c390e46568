"""The shortest way to add a data set: images and subjects in the usual folders, and EEG that MNE can hold."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from simon.artifacts.sources import Download, Source, write_listing
from simon.config.settings import Epochs, Settings
from simon.core.errors import SimonError, join_names
from simon.datasets.common import memory
from simon.datasets.common.layout import RECORDINGS, SPLITS, VISIBLE, Split, has_image_suffix, list_files
from simon.datasets.dataset import Dataset, Stimulus
from simon.datasets.lab.events import Event

if TYPE_CHECKING:
    from simon.datasets.common.findings import Findings
    from simon.datasets.lab.subject import LabSubject
    from simon.eeg.recording import Recording

# A download's files are kept with at most one folder above them.
_DOWNLOADED_FILE = f"(?:{VISIBLE}/)?{VISIBLE}"
# MNE holds float32 as float64, and the trials are cut beside that.
_COPIES_OF_THE_FILES = 4


class RecordedTrials(NamedTuple):
    """One recording, and the image that each of its trials showed."""

    name: str  # which differs from that of the subject's other recordings
    data: Any  # an MNE Raw or Epochs, in volts
    images: Sequence[str]  # each trial's, as a path from the data set's folder; an empty one skips the trial
    onsets: Sequence[float] | None = None  # of a Raw's trials, in seconds from its first sample
    session: str = "1"


class FolderDataset(Dataset):
    """A data set that needs only a `name` and `read_recordings`. Its files lie like this:

        data/inputs/<name>/
            train_images/dog/1.png      An image's concept is its folder or, if it has none, its name.
            test_images/cat/1.png
            sub-01/                     Every file in here counts towards that subject's keys.

    Its trials are cut, cleaned, whitened and validated as a lab's own are.
    """

    accepted_settings = frozenset({"montage", "ignore_channels"})
    # Raise it whenever `read_recordings` gives something else, or users will go on reading the old epochs.
    revision = 1
    # The archive of each folder that can be downloaded, such as `sub-01`, and its size in words.
    downloads: ClassVar[Mapping[str, tuple[Download, str]]] = {}

    @classmethod
    @abstractmethod
    def read_recordings(cls, folder: Path) -> Iterable[RecordedTrials]:
        """Yield the recordings in a subject's folder. Import MNE and NumPy inside, to keep planning quick."""

    def subjects(self) -> list[str]:
        present = {path.name for path in (self.root / self.folder).glob("sub-*") if path.is_dir()}
        published = self.downloads.keys() - {_image_folder(split) for split in SPLITS}
        subjects = self.receipts.subjects(self.name, sorted(present | published))
        if not subjects:
            raise SimonError(f"{self.folder} has no subject's folder, such as sub-01.")
        return subjects

    def image_sources(self) -> dict[str, Source]:
        return {split: self._source(_image_folder(split)) for split in SPLITS}

    def eeg_sources(self, subject: str) -> dict[str, Source]:
        # The images' names give each trial its split, but their pixels do not change the epochs.
        image_names = {
            split: source.model_copy(update={"names_only": True})
            for split, source in self.image_sources().items()
        }
        return image_names | {RECORDINGS: self._source(subject)}

    @classmethod
    def list_stimuli(cls, root: Path, split: str, source: Source) -> list[Stimulus]:
        stimuli = []
        for name, path in source.files(root).items():
            if has_image_suffix(name):
                concept = PurePosixPath(name).parent.name or PurePosixPath(name).stem
                stimuli.append(Stimulus(f"{_image_folder(split)}/{name}", split, concept, path))
        return stimuli

    @classmethod
    def open_subject(
        cls, root: Path, sources: Mapping[str, Source], settings: dict[str, Any]
    ) -> "LabSubject":
        from simon.datasets.lab.subject import LabSubject
        from simon.eeg.epoched import as_recording

        folder = root / sources[RECORDINGS].path
        stimuli = {
            stimulus.image: (split, stimulus.concept)
            for split in SPLITS
            for stimulus in cls.list_stimuli(root, split, sources[split])
        }
        events = []
        recordings = {}
        for trials in cls.read_recordings(folder):
            name = f"{folder.name}/{trials.name}"
            if name in recordings:
                raise SimonError(f"{cls.name} gives two recordings the name {name}.")
            recordings[name] = as_recording(
                trials.data, name, settings.get("montage"), settings.get("ignore_channels", ())
            )
            events += _events(trials, recordings[name], stimuli)
        for split in SPLITS:
            if not any(event.split == split for event in events):
                raise SimonError(f"{folder.name} has no trial of an image in {_image_folder(split)}/.")
        with_trials = {event.recording: recordings[event.recording] for event in events}
        return LabSubject(folder.name, sorted(events), with_trials, settings)

    def epoch_settings(self, epochs: Epochs) -> dict[str, Any]:
        return super().epoch_settings(epochs) | {"reader": f"{self.name} {self.revision}"}

    def validate(self, settings: Settings, findings: "Findings") -> None:
        from simon.datasets.lab.signal_checks import SignalChecks

        super().validate(settings, findings)
        epoch_settings = {**self.epoch_settings(settings.epochs), "window": settings.epochs.window}
        checks = SignalChecks(settings, findings)
        for subject in settings.subjects or self.subjects():
            sources = self.eeg_sources(subject)
            if all(source.files(self.root) for source in sources.values()):
                findings.found.append(f"{subject}:")
                with findings.noting_errors():
                    checks.check_subject(self.open_subject(self.root, sources, epoch_settings), places={})
        checks.compare_subjects()

    @classmethod
    def cutting_bytes(cls, root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> float:
        sizes = memory.file_sizes(root, sources[RECORDINGS])
        if not sizes:
            return super().cutting_bytes(root, sources, settings)
        # All of a subject's recordings are open at once.
        return memory.LIBRARIES_BYTES + _COPIES_OF_THE_FILES * sum(sizes.values())

    def _source(self, subfolder: str) -> Source:
        path = f"{self.folder}/{subfolder}"
        files = list_files(self.root / path)
        source = Source(
            name=f"{self.name}/{subfolder}",
            dataset=self.name,
            path=path,
            pattern=_DOWNLOADED_FILE,
            listing=write_listing(self.root, files) if files else "",
            simulated=self.simulated,
        )
        if subfolder not in self.downloads:
            return source
        archive, size = self.downloads[subfolder]
        return source.model_copy(update={"downloads": (archive,), "download_size": size})


def _image_folder(split: str) -> str:
    return f"{split}_images"


def _events(
    trials: RecordedTrials, recording: "Recording", stimuli: Mapping[str, tuple[Split, str]]
) -> list[Event]:
    """Return a recording's events. `stimuli` has each image's split and concept."""
    from simon.eeg.epoched import EpochedRecording

    places: Sequence[float]
    if isinstance(recording, EpochedRecording):
        places = range(len(recording))
    elif trials.onsets is None:
        raise SimonError(f"{recording.name} is continuous, so its trials need onsets, in seconds.")
    else:
        places = trials.onsets
    if len(places) != len(trials.images):
        raise SimonError(f"{recording.name} has {len(places):,} trials, but {len(trials.images):,} images.")
    if missing := sorted(set(trials.images) - stimuli.keys() - {""}):
        raise SimonError(f"{recording.name} names images that are missing: {join_names(missing)}.")
    events = []
    for place, image in zip(places, trials.images, strict=True):
        if image:
            split, concept = stimuli[image]
            events.append(Event(trials.session, recording.name, float(place), str(image), split, concept))
    return events

"""Finds the files that make up one recording."""

import re
from pathlib import Path

# The suffixes of the files that a reader opens beside one of each format, under the same name.
_COMPANIONS = {
    ".vhdr": (".eeg", ".vmrk", ".dat", ".seg"),
    ".ahdr": (".eeg", ".amrk"),
    ".set": (".fdt",),
    ".cnt": (".evt", ".seg", ".sen", ".trg"),
    ".cdt": (".cdt.dpa", ".cdt.dpo", ".cdt.cef", ".cdt.ceo", ".dpa", ".dpo", ".cef", ".ceo"),
    ".dat": (".dap", ".rs3", ".cef", ".ceo"),
    ".eeg": (".21e", ".pnt", ".log", ".vhdr", ".vmrk"),
    ".lay": (".dat",),
    ".data": (".head",),
}
_SIDECARS = (".tsv", ".json")
_BACKUPS = (".bak", "~")


def recording_files(folder: Path, name: str) -> list[str]:
    """Return a recording's signals, markers, sidecars and continuations, or all that its folder holds."""
    path = folder / name
    if path.is_dir():
        files = [file for file in path.rglob("[!.]*") if file.is_file() and not file.name.endswith(_BACKUPS)]
        return [f"{name}/{file.relative_to(path)}" for file in files]
    companion = _companion_pattern(path)
    names = {path.name, *brainvision_files(path).values()}
    names.update(file.name for file in path.parent.iterdir() if companion.fullmatch(file.name))
    parent = name.removesuffix(path.name)
    return [parent + file for file in names if (path.parent / file).is_file()]


def _companion_pattern(path: Path) -> re.Pattern[str]:
    """Return the pattern of the names of a recording's files."""
    suffix = path.suffix
    if suffix.lower() == ".gz":
        suffix = Path(path.stem).suffix + suffix
    stem = re.sub(r"(_split-\d+)?(_[em]eg)?$", "", path.name.removesuffix(suffix))
    bids_ending = r"((_split-\d+)?_[em]eg|_channels|_events)?"
    continuation = r"(-\d+)?"  # MNE goes on with a long recording in raw-1.fif.
    suffixes = (suffix.lower(), *_SIDECARS, *_COMPANIONS.get(suffix.lower(), ()))
    any_suffix = "|".join(map(re.escape, suffixes))
    return re.compile(f"{re.escape(stem)}{bids_ending}{continuation}(?i:{any_suffix})")


def brainvision_files(header: Path) -> dict[str, str]:
    """Return the files that a BrainVision header names, by their keys. Any other file names none."""
    if header.suffix.lower() not in (".vhdr", ".ahdr"):
        return {}
    lines = re.findall(r"^(DataFile|MarkerFile)=(.+)$", header.read_text("utf-8", "replace"), re.MULTILINE)
    return {key: file.strip() for key, file in lines}


def is_mne_epochs(name: str) -> bool:
    """Return whether a file is named as MNE names one of epochs."""
    return name.lower().endswith(("epo.fif", "epo.fif.gz"))


def may_hold_epochs(name: str) -> bool:
    """Return whether a file can be of epochs. Only its content says whether one of EEGLAB's is."""
    return is_mne_epochs(name) or name.lower().endswith(".set")

"""The files that make up one recording."""

import re
from pathlib import Path

from simon.datasets.layout import IMAGE_SUFFIXES

_NOTES = (".lock", ".log", ".md", ".html", ".pdf", ".ipynb", ".py", ".m", ".xlsx", *IMAGE_SUFFIXES)


def recording_files(folder: Path, name: str) -> list[str]:
    """Return a recording's signals, markers, sidecars and later parts, or all that its folder holds."""
    path = folder / name
    if path.is_dir():
        return [f"{name}/{file.relative_to(path)}" for file in path.rglob("[!.]*") if file.is_file()]
    stem = re.sub(r"(_split-\d+)?(_[em]eg)?\.[^.]*(\.gz)?$", "", path.name)
    is_companion = re.compile(
        re.escape(stem) + r"((_split-\d+)?_[em]eg|_channels|_events)?(-\d+)?\..+"
    ).fullmatch
    names = {path.name, *brainvision_files(path).values()}
    for file in path.parent.iterdir():
        if is_companion(file.name) and file.suffix.lower() not in _NOTES:
            names.add(file.name)
    within = name.removesuffix(path.name)
    return [within + file for file in names if (path.parent / file).is_file()]


def brainvision_files(header: Path) -> dict[str, str]:
    """Return the files that a BrainVision header names, by their keys. Any other file names none."""
    if header.suffix.lower() not in (".vhdr", ".ahdr"):
        return {}
    lines = re.findall(r"^(DataFile|MarkerFile)=(.+)$", header.read_text("utf-8", "replace"), re.MULTILINE)
    return {key: file.strip() for key, file in lines}


def is_mne_epochs(name: str) -> bool:
    return name.lower().endswith(("epo.fif", "epo.fif.gz"))


def may_hold_epochs(name: str) -> bool:
    """Return whether a file can be of epochs. Only its content says whether one of EEGLAB's is."""
    return is_mne_epochs(name) or name.lower().endswith(".set")

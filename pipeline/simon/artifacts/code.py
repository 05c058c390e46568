"""Keeps a copy of a user's code, so that a job runs it as it was when the job was planned."""

from pathlib import Path

from simon.artifacts.receipts import Receipts
from simon.artifacts.sources import Source, write_listing
from simon.core.errors import SimonError
from simon.core.files import read_json, write_json
from simon.core.plugins.source import Code, find_code

_KEPT = "data/.code"


def encoder_source(root: Path, encoder: str, receipts: Receipts) -> Source:
    """Return the encoder's files with their key, and keep a copy for its jobs to train from."""
    code = find_code(root, encoder)
    name = f"encoder/{encoder.partition(':')[0].partition('.')[0]}"
    listing = write_listing(root, list(code.sources))
    source = receipts.identify(
        Source(name=name, path="." if code.is_local else str(code.home), listing=listing)
    )
    if not (path := root / _KEPT / f"{source.key}.json").exists():
        if receipts.hashes(source) != code.hashes:
            raise SimonError(f"The code of {encoder} changed while it was read. Run the command again.")
        # Latin-1 carries any bytes through JSON unchanged.
        write_json(path, {file: content.decode("latin-1") for file, content in code.sources.items()})
    return source


def planned_code(root: Path, source: Source) -> Code:
    """Return an encoder's code as it was when its run was planned."""
    kept = read_json(root / _KEPT / f"{source.key}.json")
    sources = {file: content.encode("latin-1") for file, content in kept.items()}
    return Code((root / source.path).absolute(), sources, is_local=source.path == ".")

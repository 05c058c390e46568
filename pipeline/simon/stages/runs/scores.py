"""Reads a finished run's scores.json."""

from pathlib import Path
from typing import Any

from simon.artifacts.records import read_record
from simon.core.files import read_json

SCORES = "scores.json"
Scores = dict[str, Any]  # the content of that file


def read_scores(folder: Path) -> Scores:
    """Return a finished run's scores. The first release stored no p-value, so its runs get one here."""
    read_record(folder, only=SCORES)
    scores = dict(read_json(folder / SCORES))
    is_of_the_first_release = "ranks" in scores and "p_value" not in scores
    if is_of_the_first_release:
        # These import NumPy, which planning otherwise does without.
        from simon.alignment.verdict import judge
        from simon.artifacts.store import read_finished

        scores |= judge([read_finished(folder, "distances").values])
    return scores

"""Reads a finished run's scores.json."""

from pathlib import Path
from typing import Any

from simon.artifacts.records import read_record
from simon.core.files import read_json

SCORES = "scores.json"


def read_scores(folder: Path) -> dict[str, Any]:
    """Return a finished run's scores. A run of the first release gets those that it lacks."""
    read_record(folder, only=SCORES)
    scores = dict(read_json(folder / SCORES))
    if "ranks" in scores and "p_value" not in scores:
        # These import NumPy, which planning otherwise does without.
        from simon.alignment.verdict import judge
        from simon.artifacts.store import read_finished

        scores |= judge([read_finished(folder, "distances").values])
    return scores

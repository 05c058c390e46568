"""What `simon validate` reports: what a data set holds, and all that is wrong with it."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError
from simon.datasets.common.copies import find_copies, thumbnail
from simon.datasets.common.photographs import read_stimulus
from simon.datasets.dataset import Stimulus


@dataclass
class Findings:
    """The lines of a report: the facts that were found, and the problems."""

    found: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def noting_errors(self, place: str = "") -> Iterator[None]:
        """Note an error in the block as a problem at this place, and go on after the block."""
        try:
            yield
        except SimonError as error:
            self.problems.append(f"{place}: {error}" if place else str(error))

    def check_images(
        self, stimuli: Sequence[Stimulus], places: Mapping[str, str], has_folds: bool = False
    ) -> None:
        """Note each image that cannot be read or is a copy. `places` has the row that names an image."""
        thumbnails = {}
        with ThreadPoolExecutor(8) as pool:
            readings = {stimulus: pool.submit(_read_thumbnail, stimulus) for stimulus in stimuli}
            for stimulus, reading in readings.items():
                with self.noting_errors(places.get(stimulus.image, "")):
                    thumbnails[stimulus] = reading.result()
        readable = list(thumbnails)
        self.problems += find_copies(
            readable, thumbnails.values(), lambda position: read_stimulus(readable[position].path), has_folds
        )

    def __str__(self) -> str:
        problems = list(dict.fromkeys(self.problems))  # each one once, in order
        if not problems:
            verdict = "No problems."
        elif len(problems) == 1:
            verdict = "1 problem:"
        else:
            verdict = f"{len(problems):,} problems:"
        return "\n".join([*self.found, "", verdict, *(f"  {problem}" for problem in problems)])


def _read_thumbnail(stimulus: Stimulus) -> NDArray[np.float32]:
    return thumbnail(read_stimulus(stimulus.path))

"""What `simon validate` reports: what a data set holds, and all that is wrong with it."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from simon.datasets.photographs import read_stimulus
from simon.errors import SimonError


@dataclass
class Findings:
    found: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def noting_errors(self, place: str = "") -> Iterator[None]:
        """Note an error in the block as a problem at this place, and go on after the block."""
        try:
            yield
        except SimonError as error:
            self.problems.append(f"{place}: {error}" if place else str(error))

    def check_images(self, places: Mapping[str, str]) -> None:
        """Note each image that cannot be read. `places` has, by each one's path, the row that names it."""
        with ThreadPoolExecutor(8) as pool:
            readings = {path: pool.submit(read_stimulus, path, roughly=True) for path in places}
            for path, reading in readings.items():
                with self.noting_errors(places[path]):
                    reading.result()

    def __str__(self) -> str:
        problems = list(dict.fromkeys(self.problems))
        if not problems:
            verdict = "No problems."
        elif len(problems) == 1:
            verdict = "1 problem:"
        else:
            verdict = f"{len(problems):,} problems:"
        return "\n".join([*self.found, "", verdict, *(f"  {problem}" for problem in problems)])

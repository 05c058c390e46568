"""Chooses, for each row of an artifact, whether it is computed or where it is copied from."""

import sys
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from simon.artifacts.reuse.donors import Arithmetic, Donor


class Origin(NamedTuple):
    """Where a row is copied from."""

    donor: Donor | None  # With None, it is an earlier row of the same artifact.
    row: int


class UnusableDonorError(Exception):
    """A donor has turned out to be damaged, or has been deleted."""

    def __init__(self, folder: Path, cause: Exception) -> None:
        super().__init__(f"Nothing is reused from {folder}. {cause}")
        self.folder = folder


def find_origins(keys: Sequence[Hashable], donors: Iterable[Donor]) -> dict[int, Origin]:
    """Return the origin of each row that need not be computed, given the keys of all rows."""
    known: dict[Hashable, Origin] = {}
    for donor in donors:
        for key in donor.rows.keys() - known.keys():
            known[key] = Origin(donor, donor.rows[key])
    origins = {}
    for row, key in enumerate(keys):
        if key in known:
            origins[row] = known[key]
        else:
            known[key] = Origin(None, row)
    return origins


def most_origins(keys: Sequence[Hashable], donors: Sequence[Donor]) -> dict[int, Origin]:
    """Return the origins among the donors of one arithmetic, whichever leaves the least to compute."""
    choices = [find_origins(keys, [])]
    for arithmetic in dict.fromkeys(donor.arithmetic for donor in donors):
        choices.append(find_origins(keys, [donor for donor in donors if donor.arithmetic == arithmetic]))
    return max(choices, key=len)


@dataclass
class Reuse:
    """What one job can copy. It never mixes rows of different arithmetic."""

    keys: Sequence[Hashable] = ()  # of each row
    donors: Sequence[Donor] = ()
    input_arithmetic: str = ""  # that of the job's own inputs

    def all_origins(self) -> dict[int, Origin] | None:
        """Return the origins if every row has one. The job's own number format then does not matter."""
        fitting = [donor for donor in self.donors if donor.arithmetic.of_inputs == self.input_arithmetic]
        origins = most_origins(self.keys, fitting)
        return origins if origins and len(origins) == len(self.keys) else None

    def origins(self, notes: dict[str, Any]) -> dict[int, Origin]:
        """Return the origins of the rows that can stand beside those that a job with these notes computes."""
        own = Arithmetic.noted(notes, self.input_arithmetic)
        return find_origins(self.keys, [donor for donor in self.donors if donor.arithmetic == own])

    def explain_losses(self, notes: dict[str, Any]) -> None:
        """Tell the user if work that was done before must be done again."""
        if n_lost := len(find_origins(self.keys, self.donors)) - len(self.origins(notes)):
            print(
                f"{n_lost:,} images are computed again, since their earlier results came from another "
                "number format, from other weights, or from a plug-in that now gives other results. "
                "`precision: auto` chooses the format for each machine.",
                file=sys.stderr,
            )

    def give_up(self, error: UnusableDonorError) -> None:
        """Go on without the donor that has failed."""
        print(error, file=sys.stderr)
        self.donors = [donor for donor in self.donors if donor.folder != error.folder]

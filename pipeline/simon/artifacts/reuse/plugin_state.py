"""Keeps apart the rows of a plug-in that has come to give other results under the same key.

A plug-in may open files that no key covers, such as its own weights. So before its new rows join a donor's,
a few of the donor's are computed again and compared. Artifacts that agree share the note `plugin_state`.
"""

import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from simon.artifacts.jobs.job import Job
from simon.artifacts.reuse.choosing import UnusableDonorError
from simon.artifacts.reuse.copying import read_donor_rows
from simon.artifacts.reuse.donors import Arithmetic, Donor

_ROWS_COMPARED = 3
# Another batch or device rounds differently, by up to these shares of the rows' size.
_ROUNDING = 1e-3
_ROUNDING_IN_BFLOAT16 = 3e-2
# It returns each array's values for some rows of the job's artifact.
ComputeRows = Callable[[np.ndarray], Mapping[str, np.ndarray]]


def note_plugin_state(job: Job, compute: ComputeRows) -> None:
    """Note the state of the first donor whose rows the plug-in still gives, or else a new state."""
    refuted = set()
    for donor in job.reuse.donors:
        state = donor.arithmetic.plugin_state
        as_this_job = Arithmetic.noted(job.notes | {"plugin_state": state}, job.reuse.input_arithmetic)
        shared_rows = [row for row, key in enumerate(job.reuse.keys) if key in donor.rows]
        if state in refuted or donor.arithmetic != as_this_job or not shared_rows:
            continue
        with suppress(UnusableDonorError):  # Another donor may be sound.
            if _gives_the_same(job, donor, shared_rows[:_ROWS_COMPARED], compute):
                job.notes["plugin_state"] = state
                return
            refuted.add(state)
    job.notes["plugin_state"] = uuid.uuid4().hex


def _gives_the_same(job: Job, donor: Donor, rows: list[int], compute: ComputeRows) -> bool:
    tolerance = _ROUNDING_IN_BFLOAT16 if job.notes.get("dtype") == "bfloat16" else _ROUNDING
    donor_rows = [donor.rows[job.reuse.keys[row]] for row in rows]
    for name, values in compute(np.array(rows)).items():
        stored = read_donor_rows(donor, name, donor_rows).astype(float)
        if stored.shape != values.shape or np.linalg.norm(stored - values) > tolerance * np.linalg.norm(
            stored
        ):
            return False
    return True

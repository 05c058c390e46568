"""The stage that gives a subject's single trials. It is `epochs` without the averaging."""

from typing import TYPE_CHECKING

from simon.stages.epochs import Epochs

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job


class Trials(Epochs):
    name = "trials"
    revision = 2
    rule = "cut_trials"
    averages = False

    def build(self, job: "Job") -> None:
        from simon.stages.epochs.writing import write_single_trials

        write_single_trials(job)


STAGE = Trials()

# `snakemake fixations`, and so on: one stage's artifacts for the current settings.
from simon.artifact import REVISIONS

for stage in REVISIONS:

    rule:
        name:
            stage
        input:
            simon.stage(stage),

# `snakemake fixations`, and so on: one stage's artifacts for the current settings.
# `snakemake paper_fixations` has those of the paper's variants too, and `study_fixations` those of `study`.
from simon.workflow.targets import STAGE_TARGETS

for target in STAGE_TARGETS:

    rule:
        name:
            target
        input:
            simon.files_of(target),

# An artifact's path says what it is, and Snakemake builds the paths that are missing.
# The settings are in params.yaml, and docs/outputs.md explains every output.
from simon.settings import NAME_PATTERN
from simon.workflow.rules import JOBS, Rules

simon = Rules(workflow)
WORKER = simon.worker


wildcard_constraints:
    key="[0-9a-f]{16}",
    method=f"({NAME_PATTERN}/)?",
    protocol="intra|inter",
    subject=NAME_PATTERN,


include: "rules/artifacts.smk"
include: "rules/results.smk"
include: "rules/stages.smk"


onstart:
    simon.prepare()


onerror:
    simon.repeat_errors()


rule all:
    """Every subject's result under both protocols, and their summary."""
    default_target: True
    input:
        simon.all_results,

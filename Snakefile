# An artifact's path says what it is, and Snakemake builds the paths that are missing.
# The settings are in params.yaml, and docs/outputs.md explains every output.
from simon.workflow.orders import JOBS
from simon.workflow.rules import Rules
from simon.workflow.targets import WILDCARDS

simon = Rules(workflow)
WORKER = simon.worker


wildcard_constraints:
    **WILDCARDS,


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
        simon.group("all"),


rule paper:
    """The same, with every table and figure of experiments.yaml, and the report."""
    input:
        simon.group("paper"),


rule study:
    """What `dvc repro` builds: the paper or, of a lab's own recordings, their results and report."""
    input:
        simon.group("study"),

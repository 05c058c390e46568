# An artifact's path says what it is, and Snakemake builds the paths that are missing.
# The settings are in params.yaml, and docs/outputs.md explains every output.
from simon.stages import STAGES
from simon.workflow.command import Command
from simon.workflow.orders import DOWNLOADED, JOBS, TRAINED
from simon.workflow.targets import WILDCARDS
from simon.workflow.warm.starting import WITHOUT_TORCH

command = Command(workflow)
simon, machine = command.rules, command.machine
WORKER = command.worker


wildcard_constraints:
    **WILDCARDS,


include: "rules/artifacts.smk"
include: "rules/results.smk"
include: "rules/stages.smk"


onstart:
    command.before_jobs()


onerror:
    command.repeat_errors()


rule all:
    """Every subject's result under both protocols, and their summary."""
    default_target: True
    input:
        simon.files_of("all"),


rule paper:
    """The same, with every table and figure of experiments.yaml, and the report."""
    input:
        simon.files_of("paper"),


rule study:
    """What `dvc repro` builds: the paper or, of a lab's own recordings, their results and report."""
    input:
        simon.files_of("study"),

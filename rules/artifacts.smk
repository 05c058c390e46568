# The jobs that build artifacts. What each stage reads and does is in its file in simon/stages/.
GPU = min(1, machine.gpus)
NEEDS = {
    "mem_mb": simon.memory_mb,
    "runtime": simon.minutes,
    "processors": lambda wildcards, threads: threads,
}


rule check_gpu:
    """Run a few kernels where the jobs run. On a cluster, that is a node with a GPU."""
    log:
        "logs/gpu/check.log",
    resources:
        gpu=GPU,
        mem_mb=3000,
    conda:
        "../envs/simon.yaml"
    shell:
        "{WORKER} probe --log {log}"


rule download:
    output:
        temp(touch(f"{JOBS}/{{key}}/{DOWNLOADED}")),
    log:
        "logs/download/{key}.log",
    message:
        "Downloading {params.what}"
    params:
        what=simon.describe_download,
    resources:
        downloads=1,
    localrule: True
    conda:
        "../envs/simon.yaml"
    shell:
        "{WORKER} download {JOBS}/{wildcards.key}/order.json --log {log}"


def output_of(stage):
    if stage.shares_jobs:
        # Snakemake deletes a failed job's outputs, so a job of several artifacts declares only a mark.
        return temp(touch(f"{JOBS}/{{key}}/{TRAINED}"))
    return f"data/{stage.name}/{{key}}/done.json"


# Each stage has one rule, such as `cut_epochs` or `sample_fixations`.
for stage in STAGES.values():

    rule:
        name:
            stage.rule
        input:
            simon.artifact_inputs,
        output:
            output_of(stage),
        log:
            f"logs/{stage.name}/{{key}}.log",
        # Those that read the data set go first, so that its faults show before the long jobs start.
        priority: 0 if stage.reads else 1
        threads: machine.threads_for(stage)
        params:
            warm=simon.warm_process,
        resources:
            **machine.gpus_for(stage),
            **NEEDS,
        conda:
            "../envs/simon.yaml"
        shell:
            "{WORKER} build {JOBS}/{wildcards.key}/order.json --warm {params.warm} --log {log}"


# A part of a network's images. The stage's own rule then finds them all done, and finishes the artifact.
rule run_network_on_part:
    input:
        simon.part_inputs,
    output:
        temp(touch(f"{JOBS}/{{key}}/part-{{part}}")),
    log:
        "logs/parts/{key}-{part}.log",
    threads: machine.threads
    params:
        warm=simon.warm_process,
    resources:
        gpu=GPU,
        **NEEDS,
    conda:
        "../envs/simon.yaml"
    shell:
        "{WORKER} build {JOBS}/{wildcards.key}/order.json --part {wildcards.part} --warm {params.warm} --log {log}"

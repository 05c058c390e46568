# One rule for each kind of artifact. What an artifact is made from is in simon/plan.py.
GPU = min(1, simon.machine.gpus)
NEEDS = {
    "mem_mb": simon.memory,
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
        temp(touch(f"{JOBS}/{{key}}/downloaded")),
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


# It goes first, so that a fault in the recordings shows before the long image jobs start.
rule cut_epochs:
    input:
        simon.inputs,
    output:
        "data/epochs/{key}/done.json",
    log:
        "logs/epochs/{key}.log",
    priority: 1
    threads: min(4, simon.machine.threads)
    resources:
        **NEEDS,
    conda:
        "../envs/simon.yaml"
    shell:
        "{WORKER} build {JOBS}/{wildcards.key}/order.json --log {log}"


use rule cut_epochs as cut_trials with:
    output:
        "data/trials/{key}/done.json",
    log:
        "logs/trials/{key}.log",


use rule cut_epochs as resize_stimuli with:
    output:
        "data/stimuli/{key}/done.json",
    log:
        "logs/stimuli/{key}.log",
    threads: simon.machine.threads


use rule cut_epochs as predict_mattes with:
    output:
        "data/mattes/{key}/done.json",
    log:
        "logs/mattes/{key}.log",
    priority: 0
    threads: simon.machine.threads
    resources:
        gpu=GPU,
        **NEEDS,


use rule predict_mattes as predict_saliency with:
    output:
        "data/saliency/{key}/done.json",
    log:
        "logs/saliency/{key}.log",


use rule predict_mattes as predict_patches with:
    output:
        "data/patches/{key}/done.json",
    log:
        "logs/patches/{key}.log",


use rule predict_mattes as sample_fixations with:
    output:
        "data/fixations/{key}/done.json",
    log:
        "logs/fixations/{key}.log",


use rule predict_mattes as render_views with:
    output:
        "data/views/{key}/done.json",
    log:
        "logs/views/{key}.log",


use rule predict_mattes as embed_views with:
    output:
        "data/embeddings/{key}/done.json",
    log:
        "logs/embeddings/{key}.log",


use rule predict_mattes as embed_captions with:
    output:
        "data/captions/{key}/done.json",
    log:
        "logs/captions/{key}.log",


# Missing runs that share their EEG form one job.
use rule predict_mattes as train_and_evaluate with:
    output:
        temp(touch(f"{JOBS}/{{key}}/trained")),
    log:
        "logs/runs/{key}.log",


# A share of a network's images. The stage's own rule then finds them all done, and finishes the artifact.
rule run_network_on_part:
    input:
        simon.inputs,
    output:
        temp(touch(f"{JOBS}/{{key}}/part-{{part}}")),
    log:
        "logs/parts/{key}-{part}.log",
    threads: simon.machine.threads
    resources:
        gpu=GPU,
        **NEEDS,
    conda:
        "../envs/simon.yaml"
    shell:
        "{WORKER} build {JOBS}/{wildcards.key}/order.json --part {wildcards.part} --log {log}"

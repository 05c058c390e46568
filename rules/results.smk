# Files under fixed names. Each is written again whenever it differs from what the settings now give.


rule result:
    input:
        simon.result,
    output:
        "results/{method}{protocol}/{subject}.json",
    log:
        "logs/results/{method}{protocol}/{subject}.log",
    params:
        order=simon.publication_order,
    localrule: True
    conda:
        "../envs/simon.yaml"
    shell:
        "{WORKER} publish {params.order} --log {log}"


use rule result as summary with:
    input:
        simon.summary,
    output:
        "results/summary.json",
    log:
        "logs/results/summary.log",

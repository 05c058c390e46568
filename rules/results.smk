# Files under fixed names. Each is written again whenever it differs from what the settings now give.


rule result:
    input:
        simon.publication_inputs("results/{method}{protocol}/{subject}.json"),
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
        "{WORKER} publish {params.order} --warm {WITHOUT_TORCH} --log {log}"


use rule result as summary with:
    input:
        simon.publication_inputs("results/summary.json"),
    output:
        "results/summary.json",
    log:
        "logs/results/summary.log",


use rule result as table with:
    input:
        simon.publication_inputs("results/paper/{table}.csv"),
    output:
        multiext("results/paper/{table}", ".csv", ".tex"),
    log:
        "logs/paper/{table}.log",


use rule result as figure with:
    input:
        simon.publication_inputs("results/paper/{figure}.csv"),
    output:
        multiext("results/paper/{figure}", ".csv", ".png", ".pdf"),
    log:
        "logs/paper/{figure}.log",


use rule result as report_page with:
    input:
        simon.publication_inputs("results/report.html"),
    output:
        "results/report.html",
    log:
        "logs/paper/report.html.log",


use rule result as leaderboard with:
    input:
        simon.publication_inputs("results/leaderboard.csv"),
    output:
        multiext("results/leaderboard", ".csv", ".tex"),
    log:
        "logs/results/leaderboard.log",

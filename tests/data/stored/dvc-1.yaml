# `plan` lists each stage's keys. A stage runs when its list changes: Snakemake builds whatever is
# missing, and the artifacts are then linked into data/tracked/ for DVC to store.
stages:
  plan:
    cmd: simon track plan
    always_changed: true
    params:
      - params.yaml:
    outs:
      - data/tracked/plan:
          persist: true  # a clone without inputs plans from the keys that it pulled
  epochs:
    cmd: simon track epochs
    deps: [data/tracked/plan/epochs.json]
    outs: [data/tracked/epochs]
  trials:
    cmd: simon track trials
    deps: [data/tracked/plan/trials.json]
    outs: [data/tracked/trials]
  stimuli:
    cmd: simon track stimuli
    deps: [data/tracked/plan/stimuli.json]
    outs:
      - data/tracked/stimuli:
          cache: false  # the photographs may not be redistributed
  patches:
    cmd: simon track patches
    deps: [data/tracked/plan/patches.json]
    outs: [data/tracked/patches]
  mattes:
    cmd: simon track mattes
    deps: [data/tracked/plan/mattes.json]
    outs: [data/tracked/mattes]
  saliency:
    cmd: simon track saliency
    deps: [data/tracked/plan/saliency.json]
    outs: [data/tracked/saliency]
  fixations:
    cmd: simon track fixations
    deps: [data/tracked/plan/fixations.json]
    outs: [data/tracked/fixations]
  views:
    cmd: simon track views
    deps: [data/tracked/plan/views.json]
    outs:
      - data/tracked/views:
          cache: false  # the photographs may not be redistributed
  captions:
    cmd: simon track captions
    deps: [data/tracked/plan/captions.json]
    outs: [data/tracked/captions]
  embeddings:
    cmd: simon track embeddings
    deps: [data/tracked/plan/embeddings.json]
    outs: [data/tracked/embeddings]
  runs:
    cmd: simon track runs
    deps: [data/tracked/plan/runs.json]
    outs: [data/tracked/runs]
  results:
    cmd: simon track results
    deps: [data/tracked/plan/results.json]
    outs:
      - results/intra:
          cache: false
      - results/inter:
          cache: false
    metrics:
      - results/summary.json:
          cache: false
  paper:
    cmd: simon track paper
    deps: [data/tracked/plan/paper.json]
    outs:
      - results/paper:
          cache: false  # some figures show the photographs
      - results/report.html:
          cache: false
      - results/leaderboard.csv:
          cache: false

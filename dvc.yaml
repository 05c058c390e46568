# `plan` lists the keys that each stage needs. A stage runs when its list changes: Snakemake builds whatever
# is missing, and the artifacts are then linked into data/tracked/ for DVC to store. DVC neither caches nor
# pushes what has `cache: false`, which includes all that shows the photographs.
stages:
  plan:
    cmd: simon track plan
    always_changed: true
    params:
      - params.yaml:
    outs:
      - data/tracked/plan:
          persist: true
  epochs:
    cmd: simon track epochs
    deps:
      - data/.planned/epochs.json
      - data/tracked/plan/epochs.json
    outs:
      - data/tracked/epochs
  trials:
    cmd: simon track trials
    deps:
      - data/.planned/trials.json
      - data/tracked/plan/trials.json
    outs:
      - data/tracked/trials
  stimuli:
    cmd: simon track stimuli
    deps:
      - data/.planned/stimuli.json
      - data/tracked/plan/stimuli.json
    outs:
      - data/tracked/stimuli:
          cache: false
  patches:
    cmd: simon track patches
    deps:
      - data/.planned/patches.json
      - data/tracked/stimuli/keys.json
    outs:
      - data/tracked/patches
  mattes:
    cmd: simon track mattes
    deps:
      - data/.planned/mattes.json
      - data/tracked/stimuli/keys.json
      - data/tracked/patches/keys.json
    outs:
      - data/tracked/mattes
  saliency:
    cmd: simon track saliency
    deps:
      - data/.planned/saliency.json
      - data/tracked/stimuli/keys.json
      - data/tracked/patches/keys.json
    outs:
      - data/tracked/saliency
  fixations:
    cmd: simon track fixations
    deps:
      - data/.planned/fixations.json
      - data/tracked/mattes/keys.json
      - data/tracked/saliency/keys.json
    outs:
      - data/tracked/fixations
  views:
    cmd: simon track views
    deps:
      - data/.planned/views.json
      - data/tracked/stimuli/keys.json
      - data/tracked/mattes/keys.json
      - data/tracked/fixations/keys.json
    outs:
      - data/tracked/views:
          cache: false
  embeddings:
    cmd: simon track embeddings
    deps:
      - data/.planned/embeddings.json
      - data/tracked/stimuli/keys.json
      - data/tracked/views/keys.json
    outs:
      - data/tracked/embeddings
  captions:
    cmd: simon track captions
    deps:
      - data/.planned/captions.json
      - data/tracked/stimuli/keys.json
    outs:
      - data/tracked/captions
  runs:
    cmd: simon track runs
    deps:
      - data/.planned/runs.json
      - data/tracked/epochs/keys.json
      - data/tracked/trials/keys.json
      - data/tracked/fixations/keys.json
      - data/tracked/embeddings/keys.json
      - data/tracked/captions/keys.json
    outs:
      - data/tracked/runs
  results:
    cmd: simon track results
    deps:
      - data/.planned/results.json
      - data/tracked/runs/keys.json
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
    deps:
      - data/.planned/paper.json
      - results/summary.json
    outs:
      - results/paper:
          cache: false
      - results/report.html:
          cache: false
      - results/leaderboard.csv:
          cache: false

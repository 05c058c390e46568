# Snakemake loads this by itself.
rerun-triggers: [mtime]  # an artifact's key already covers its settings and inputs
rerun-incomplete: true
scheduler: greedy
nolock: true  # Snakemake's lock outlives a kill, and each artifact has its own

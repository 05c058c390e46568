# snakemake --profile profiles/slurm
# Each rule asks for its own memory and time. Downloads and weights are fetched where Snakemake runs.
executor: slurm
jobs: 32
latency-wait: 60
retries: 2  # a job that is pre-empted or runs out of time goes on where it was
config:
  - cluster=True
  - gpus=1  # 0 for a cluster without GPUs
  - threads=8  # of each job that runs a network
  - parts=4  # jobs that share each network's images
default-resources:
  - mem_mb=1000
  - runtime=10
  # - slurm_account=my-lab
  # - slurm_partition=gpu

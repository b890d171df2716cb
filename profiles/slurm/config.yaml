# volgrid run STUDY --slurm, or snakemake --profile profiles/slurm. The rules declare memory and run time.
executor: slurm
jobs: 100
retries: 2                  # each retry doubles the memory and the run time
latency-wait: 60

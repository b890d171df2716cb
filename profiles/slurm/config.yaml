# volgrid run STUDY --slurm, or snakemake --profile profiles/slurm. The rules declare memory and run time.
executor: slurm
jobs: 100
retries: 2                  # each retry doubles the memory and the run time
latency-wait: 60
cores: 2                    # the most that one group of small jobs asks for
groups:
  fit_builtin: fits
  join_cell: cells
  draw_figures: figures
group-components:
  fits: 20
  cells: 100
  figures: 5

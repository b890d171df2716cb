"""A study as Snakemake's jobs: their outputs and keys, what each does, and how results are published."""

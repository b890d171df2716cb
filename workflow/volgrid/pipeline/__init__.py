"""A study as Snakemake's jobs.

`session` reads the prices into the store (the cache in results/<name>/store), and `planning` lists the jobs. The
Snakefile runs the jobs through `forecast_jobs`, `asset_jobs` and `table_files`. `publishing` then puts their outputs
among the results that users read.
"""

usage:
  mandatory-flags:
    desc: Install volgrid beside Snakemake with `pip install .`, and name a study. Without one, the demo runs.
    flags: --config study=study.yaml
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true

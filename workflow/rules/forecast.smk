# Only Snakemake's main process tries a fit again. A job on a cluster reads this file too, and could not ask for more memory.
FIT_RETRIES = 2


# Train a model of all assets, such as `pooled`. Its forecasts are then made by shard, like any other's.
rule train_panel:
    input:
        study=ancient(VOLGRID.file),
    output:
        training=directory(VOLGRID.store / "forecasts/training/{model}/{estimator}/{key}"),
    log:
        VOLGRID.logs / "forecasts/training/{model}/{estimator}/{key}.log",
    priority: 10
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
    params:
        source=planned_param("source"),
    script:
        "../../scripts/train_panel.py"


# Walk one classical model forward over one estimator's series of a shard of assets, and write its forecasts as parquet.
# At the last attempt, a walk that crashes costs only itself.
rule fit_builtin:
    input:
        study=ancient(VOLGRID.file),
        training=planned_input("training"),
    output:
        forecasts=directory(VOLGRID.store / "forecasts/builtin/{model}/{estimator}/{shard}.{key}"),
    log:
        VOLGRID.logs / "forecasts/builtin/{model}/{estimator}/{shard}.{key}.log",
    priority: 5
    retries: FIT_RETRIES if workflow.is_main_process else 0
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
        gpu=lambda wildcards: planned_job(wildcards).needs.gpus,
        attempts_left=lambda wildcards, attempt: FIT_RETRIES + 1 - attempt,
    params:
        assets=planned_param("assets"),
        source=planned_param("source"),
    script:
        "../../scripts/fit_model.py"


# The same for a neural network. These jobs are the longest, so they start first.
use rule fit_builtin as fit_network with:
    output:
        forecasts=directory(VOLGRID.store / "forecasts/network/{model}/{estimator}/{shard}.{key}"),
    log:
        VOLGRID.logs / "forecasts/network/{model}/{estimator}/{shard}.{key}.log",
    priority: 10
    conda:
        "../../envs/networks.yaml"


# The same for a pretrained foundation model.
use rule fit_builtin as fit_foundation with:
    output:
        forecasts=directory(VOLGRID.store / "forecasts/foundation/{model}/{estimator}/{shard}.{key}"),
    log:
        VOLGRID.logs / "forecasts/foundation/{model}/{estimator}/{shard}.{key}.log",
    priority: 10
    conda:
        "../../envs/foundation.yaml"


# The same for a user's own model.
use rule fit_builtin as fit_plugin with:
    output:
        forecasts=directory(VOLGRID.store / "forecasts/plugin/{model}/{estimator}/{shard}.{key}"),
    log:
        VOLGRID.logs / "forecasts/plugin/{model}/{estimator}/{shard}.{key}.log",


# Give each young asset of a panel a track record, from the forecasts of older assets.
rule lend_history:
    input:
        study=ancient(VOLGRID.file),
        training=planned_input("training"),
        forecasts=planned_input("forecasts"),
    output:
        borrowed=directory(VOLGRID.store / "forecasts/borrowed/{model}/{estimator}/{key}"),
    log:
        VOLGRID.logs / "forecasts/borrowed/{model}/{estimator}/{key}.log",
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
    params:
        source=planned_param("source"),
    script:
        "../../scripts/lend_history.py"

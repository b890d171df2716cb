# These rules fit the models and write their forecasts. A job handles one model and one estimator, for a shard (a group
# of assets) or for all assets. The four `fit_*` rules share one script, and differ in their environment and resources.
# The pickled study is `ancient`, since every run writes it anew, and each output's key covers what its job reads of it.
# The param `source` is a digest of the model's files when the run was planned, so that a job notices a later edit.

# A fitting or training job that crashes is tried this many times more, each with twice the memory and time. Only
# Snakemake's main process retries. A job on a cluster reads this file too, and could not ask for more memory.
FIT_RETRIES = 2


# Train a model of all assets, such as `pooled`. Its forecasts are then made by shard, like any other model's.
rule train_panel:
    input:
        study=ancient(VOLGRID.file),
    output:
        training=directory(VOLGRID.store / "forecasts/training/{model}/{estimator}/{key}"),
    log:
        VOLGRID.logs / "forecasts/training/{model}/{estimator}/{key}.log",
    priority: 10
    retries: FIT_RETRIES if workflow.is_main_process else 0
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
        attempts_left=lambda wildcards, attempt: FIT_RETRIES + 1 - attempt,
    params:
        source=planned_param("source"),
    script:
        "../../scripts/train_panel.py"


# Walk one classical model forward over one estimator's series of a shard of assets, and write its forecasts as parquet.
# At the last attempt, a crash on one series fails only that series, unless the model holds all assets at once.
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


# Do the same for a neural network. These jobs are the longest, so they start first.
use rule fit_builtin as fit_network with:
    output:
        forecasts=directory(VOLGRID.store / "forecasts/network/{model}/{estimator}/{shard}.{key}"),
    log:
        VOLGRID.logs / "forecasts/network/{model}/{estimator}/{shard}.{key}.log",
    priority: 10
    conda:
        "../../envs/networks.yaml"


# Do the same for a pretrained foundation model.
use rule fit_builtin as fit_foundation with:
    output:
        forecasts=directory(VOLGRID.store / "forecasts/foundation/{model}/{estimator}/{shard}.{key}"),
    log:
        VOLGRID.logs / "forecasts/foundation/{model}/{estimator}/{shard}.{key}.log",
    priority: 10
    conda:
        "../../envs/foundation.yaml"


# Do the same for a user's own model.
use rule fit_builtin as fit_plugin with:
    output:
        forecasts=directory(VOLGRID.store / "forecasts/plugin/{model}/{estimator}/{shard}.{key}"),
    log:
        VOLGRID.logs / "forecasts/plugin/{model}/{estimator}/{shard}.{key}.log",


# For a model such as `pooled`, give each asset with a short history the rescaled forecasts and returns of older assets
# of similar volatility. They supply the past forecast errors for its interval, VaR and ES.
rule build_proxy_history:
    input:
        study=ancient(VOLGRID.file),
        training=planned_input("training"),
        forecasts=planned_input("forecasts"),
    output:
        proxy_history=directory(VOLGRID.store / "forecasts/proxy_history/{model}/{estimator}/{key}"),
    log:
        VOLGRID.logs / "forecasts/proxy_history/{model}/{estimator}/{key}.log",
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
    params:
        source=planned_param("source"),
    script:
        "../../scripts/build_proxy_history.py"

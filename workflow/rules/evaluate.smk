# These rules score the stored forecasts. The first four each make one topic's tables for a shard (a group of assets),
# so a changed setting reruns only the topics that read it. The last two stack the tables of the whole study.
# The pickled study is `ancient`, since every run writes it anew, and each output's key covers what its job reads of it.


# Pair each forecast with its outcome, and compute the losses and the fits' diagnostics.
rule compute_losses:
    input:
        study=ancient(VOLGRID.file),
        forecasts=planned_input("forecasts"),
    output:
        tables=directory(VOLGRID.store / "losses/{shard}.{key}"),
    log:
        VOLGRID.logs / "losses/{shard}.{key}.log",
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
    params:
        assets=planned_param("assets"),
        scoring_digest=planned_param("scoring_digest"),
    script:
        "../../scripts/compute_losses.py"


# Make the Diebold-Mariano tests, the model confidence sets and the other tests.
rule test_differences:
    input:
        study=ancient(VOLGRID.file),
        forecasts=planned_input("forecasts"),
    output:
        tables=directory(VOLGRID.store / "tests/{shard}.{key}"),
    log:
        VOLGRID.logs / "tests/{shard}.{key}.log",
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
    params:
        assets=planned_param("assets"),
        scoring_digest=planned_param("scoring_digest"),
    script:
        "../../scripts/test_differences.py"


# Compute the losses and tests within each regime.
rule compare_regimes:
    input:
        study=ancient(VOLGRID.file),
        forecasts=planned_input("forecasts"),
    output:
        tables=directory(VOLGRID.store / "regimes/{shard}.{key}"),
    log:
        VOLGRID.logs / "regimes/{shard}.{key}.log",
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
    params:
        assets=planned_param("assets"),
        scoring_digest=planned_param("scoring_digest"),
    script:
        "../../scripts/compare_regimes.py"


# Make the outlook, and backtest VaR, ES and volatility targeting.
rule backtest_risk:
    input:
        study=ancient(VOLGRID.file),
        forecasts=planned_input("forecasts"),
    output:
        tables=directory(VOLGRID.store / "risk/{shard}.{key}"),
    log:
        VOLGRID.logs / "risk/{shard}.{key}.log",
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
    params:
        assets=planned_param("assets"),
        scoring_digest=planned_param("scoring_digest"),
    script:
        "../../scripts/backtest_risk.py"


# Make the outlook, the stress tests and the backtests of one portfolio.
rule backtest_portfolio:
    input:
        study=ancient(VOLGRID.file),
        forecasts=planned_input("forecasts"),
    output:
        tables=directory(VOLGRID.store / "portfolios/{portfolio}.{key}"),
    log:
        VOLGRID.logs / "portfolios/{portfolio}.{key}.log",
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
    script:
        "../../scripts/backtest_portfolio.py"


# Stack all assets' tables, rank the models and recommend one.
rule rank_models:
    input:
        study=ancient(VOLGRID.file),
        losses=planned_input("losses"),
        tests=planned_input("tests"),
        risk=planned_input("risk"),
        portfolios=planned_input("portfolios"),
        forecasts=planned_input("forecasts"),
    output:
        tables=report(directory(VOLGRID.store / "rankings/{key}"), patterns=["{table}.csv"], category="Tables"),
    log:
        VOLGRID.logs / "rankings/{key}.log",
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
    script:
        "../../scripts/rank_models.py"


# Stack all assets' regimes, and name the best models in each.
rule tabulate_regimes:
    input:
        study=ancient(VOLGRID.file),
        regimes=planned_input("regimes"),
        rankings=planned_input("rankings"),
    output:
        tables=report(directory(VOLGRID.store / "regime_tables/{key}"), patterns=["{table}.csv"], category="Tables"),
    log:
        VOLGRID.logs / "regime_tables/{key}.log",
    conda:
        "../../envs/classical.yaml"
    resources:
        mem_mb=planned_megabytes,
        runtime=planned_minutes,
    script:
        "../../scripts/tabulate_regimes.py"

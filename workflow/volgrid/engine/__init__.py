"""The walk-forward loops, which refit a model and collect its forecasts. They alone decide what a model knows when.

`harness` walks a model of one series, and `panel_harness` and `panel_training` a model of many assets. `mixing`
combines walks. The package `run` calls these, and `risk` and `evaluation` read the resulting `Walk`.
"""

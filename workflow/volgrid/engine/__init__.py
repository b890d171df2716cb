"""The walk-forward loops, which refit a model and collect its forecasts. They decide what data a model sees when.

The result of such a loop on one series is a `Walk`. `harness` walks a model of one series, and `panel_harness` and
`panel_training` a model of many assets. `mixing` combines walks. The package `run` calls these modules, and `risk` and
`evaluation` read the walks.
"""

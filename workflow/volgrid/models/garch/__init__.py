"""The GARCH family: models of the conditional variance of returns, fitted by maximum likelihood.

`returns_model` holds what most of them share, and `shocks` the distributions. The other modules hold the models.
"""

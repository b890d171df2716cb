"""The GARCH family: models of returns that are fitted by maximum likelihood."""

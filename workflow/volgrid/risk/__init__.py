"""From variance paths to the distribution of returns: volatility, intervals, VaR, ES and their backtests."""

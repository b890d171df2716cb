"""From the assets' variance paths to a book's: correlations, joint scenarios, contributions and backtests."""

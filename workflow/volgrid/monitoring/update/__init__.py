"""The daily update: issue forecasts from the new prices, and check what changed since the last ones."""

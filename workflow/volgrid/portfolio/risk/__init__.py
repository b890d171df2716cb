"""From the assets' variance forecasts to a portfolio's distribution: correlations, scenarios and stress tests."""

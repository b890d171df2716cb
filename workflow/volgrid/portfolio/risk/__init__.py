"""The numerical methods that take the assets' variance forecasts to a portfolio's return distribution.

`prices` and `aligned_variances` put the assets on one calendar, and `correlations` forecasts how they move together.
`scenarios` and `distribution` then give the volatility, VaR and ES by filtered historical simulation.
"""

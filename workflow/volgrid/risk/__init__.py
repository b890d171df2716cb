"""From a model's variance forecasts to the distribution of one asset's returns, and the backtests of it.

Everything starts from a `ForecastHistory`, which holds a model's forecasts beside the returns that followed. `tails`
gives value at risk (VaR) and expected shortfall (ES) by filtered historical simulation, and `intervals` a range for the
volatility. `outlook` reports these for the latest forecast. The same functions give the past values that `backtests`,
`dynamic_quantile` and `targeting` judge, so what a user reads is what was tested.
"""

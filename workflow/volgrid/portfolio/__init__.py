"""Portfolio risk, built on a study's volatility forecasts of single assets.

The subpackages are layers. `risk` has the numerical methods, `holdings` reads and checks what a portfolio holds, and
`tables` applies both to a study's run and produces the result tables. docs/portfolios.md explains the methods.
"""

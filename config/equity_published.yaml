# The same grid with the conventions that the paper's numbers suggest: a log-MSE fit, plain exp, almost no floor,
# GARCH not scaled to the estimator, and networks with no linear start. They make forecasts too low;
# use them only to compare with the paper.
name: equity_published
replicates: equity
assets:
  - {name: sp500, ticker: ^GSPC, start: 2000-01-03, end: 2025-08-29}
  - {name: nasdaq100, ticker: ^NDX, start: 2000-01-03, end: 2025-08-29}
  - {name: djia, ticker: ^DJI, start: 2000-01-03, end: 2025-08-29}
estimators: [close, parkinson, yang_zhang]
horizons: [1, 5, 22]
target: point
test_start: 2020-08-01
regimes:
  - {name: pre_gfc, start: 2000-01-01, end: 2006-12-31}
  - {name: gfc, start: 2007-01-01, end: 2009-12-31}
  - {name: post_gfc, start: 2010-01-01, end: 2019-12-31}
  - {name: covid, start: 2020-01-01, end: 2025-12-31}
dm_test: classic
models:
  - log_har
  - {name: arima, correction: false, floor: 1.0e-6}
  - {name: garch, scale: false, floor: 1.0e-6}
  - {name: har, kind: log_har, correction: false, floor: 1.0e-6}
  - &network {name: lstm, loss: log_mse, correction: false, floor: 1.0e-6, use_returns: false, short_windows: false}
  - {<<: *network, name: cnn_lstm}
  - {<<: *network, name: transformer}
  - {<<: *network, name: patchtst}

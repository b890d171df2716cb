# The grid of Taneva-Angelova and Granchev (2025), with volgrid's defaults.
# Prices are <name>.csv in the data folder. An absent file is downloaded from Yahoo.
name: equity
replicates: equity
assets:
  - {name: sp500, ticker: ^GSPC, start: 2000-01-03, end: 2025-08-29}
  - {name: nasdaq100, ticker: ^NDX, start: 2000-01-03, end: 2025-08-29}
  - {name: djia, ticker: ^DJI, start: 2000-01-03, end: 2025-08-29}
estimators: [close, parkinson, yang_zhang]
horizons: [1, 5, 22]
target: point
test_start: 2020-08-01
labels: {sp500: S&P 500, nasdaq100: NASDAQ 100, djia: DJIA}
regimes:
  - {name: pre_gfc, start: 2000-01-01, end: 2006-12-31}
  - {name: gfc, start: 2007-01-01, end: 2009-12-31}
  - {name: post_gfc, start: 2010-01-01, end: 2019-12-31}
  - {name: covid, start: 2020-01-01, end: 2025-12-31}
models:
  - log_har
  # The paper's models.
  - arima
  - garch
  - har
  - lstm
  - cnn_lstm
  - transformer
  - patchtst
  # Ours, and the usual baselines.
  - pooled
  - blend
  - har_wls
  - leverage_har
  - gjr_garch
  - ewma
  - no_change

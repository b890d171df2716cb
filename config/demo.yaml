# Runs offline, on the S&P 500 and NASDAQ Composite prices (1999-2018) that ship inside the arch package.
name: demo
assets:
  - {name: sp500, sample: sp500}
  - {name: nasdaq, sample: nasdaq}
estimators: [close, parkinson, yang_zhang]
horizons: [1, 5, 22]
models: [pooled, blend, log_har, har, har_wls, leverage_har, arima, garch, gjr_garch, ewma, no_change, lstm, patchtst]
regimes:
  - {name: pre_crisis, end: 2006-12-31}
  - {name: crisis, start: 2007-01-01, end: 2009-12-31}
  - {name: post_crisis, start: 2010-01-01}

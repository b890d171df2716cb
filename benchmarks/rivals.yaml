# The usual rivals, combinations and a tuned HAR on the data of config/equity.yaml. See docs/accuracy.md.
name: rivals
target: point
assets:
  - &index {name: sp500, start: 2000-01-03, end: 2025-08-29}
  - {<<: *index, name: nasdaq100}
  - {<<: *index, name: djia}
# Each day's VIX counts from the next date, as any predictor does by default.
predictors: [{name: vix}]
estimators: [close, parkinson]
horizons: [1, 5, 22]
test_start: 2020-08-01
models:
  - log_har
  - har
  - leverage_har
  - garch
  - gjr_garch
  - {name: blend, use_predictors: false}
  - egarch
  - figarch
  - aparch
  - {name: boosting, use_predictors: false}
  # With the VIX.
  - garch_x
  - har_x
  - log_har_x
  - {name: boosting_vix, kind: boosting}
  # Of models without the VIX.
  - &mean {name: mean, kind: combination, of: [log_har, leverage_har, garch, gjr_garch, egarch, boosting]}
  - {<<: *mean, name: learnt, weights: learnt}
  - name: tuned_har
    kind: log_har
    candidates: [{lags: [1, 5, 22]}, {lags: [1, 5]}, {lags: [1, 2, 5, 10, 22]}, {lags: [1, 5, 22, 66]}]

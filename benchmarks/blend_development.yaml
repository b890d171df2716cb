# blend on the years on which it was developed, with and without the VIX. See docs/accuracy.md.
name: blend_development
assets:
  - &index {name: sp500, end: 2020-07-31, predictors: [{name: vix, lag: 0}]}
  - {<<: *index, name: nasdaq100}
  - {<<: *index, name: djia}
estimators: [close, parkinson, yang_zhang]
models:
  - {name: blend, use_predictors: false}
  - {name: blend_vix, kind: blend}
test_start: 1900-01-01

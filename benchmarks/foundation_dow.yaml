# A Tiny Time Mixer on the stocks and the days of config/learners.yaml. See docs/accuracy.md.
name: foundation_dow
target: point
assets:
  - path: realized/dow_rv5.csv
    symbols: [AMGN, AMZN, AXP, BA, CAT, CRM, CSCO, CVX, DIS, GS, HD, HON, INTC, JNJ, JPM, KO, MCD, MMM, MRK, NKE, PG, TRV, UNH, V, VZ, WMT]
    realized_units: percent_variance
    start: 2010-01-01
estimators: [realized]
min_train: 1500
test_start: 2016-01-01
models: [{name: ttm, kind: foundation}]

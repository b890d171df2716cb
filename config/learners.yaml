# The HAR family, the learners and the networks on 26 Dow stocks' five-minute realized variance. Each runs once with that
# alone, and once (_x) with the VIX and results dates too. docs/accuracy.md describes the files.
name: learners
target: point
assets:
  - path: realized/dow_rv5.csv
    symbols: [AMGN, AMZN, AXP, BA, CAT, CRM, CSCO, CVX, DIS, GS, HD, HON, INTC, JNJ, JPM, KO, MCD, MMM, MRK, NKE, PG, TRV, UNH, V, VZ, WMT]
    realized_units: percent_variance
    start: 2010-01-01
predictors: [{name: vix, lag: 0}]
events: [{name: earnings}]
estimators: [realized]
min_train: 1500
test_start: 2016-01-01
importance: [log_har_x, lasso_x]
models:
  - log_har
  - har
  - har_wls
  - arfima
  - heavy
  - &alone {name: ridge, use_predictors: false, use_events: false}
  - {<<: *alone, name: lasso}
  - {<<: *alone, name: random_forest}
  - {<<: *alone, name: mlp}
  - {<<: *alone, name: boosting}
  - {<<: *alone, name: lstm}
  - {<<: *alone, name: patchtst}
  - {<<: *alone, name: blend}
  - &informed {name: log_har_x, use_predictors: true, use_events: true}
  - {<<: *informed, name: ridge_x, kind: ridge}
  - {<<: *informed, name: lasso_x, kind: lasso}
  - {<<: *informed, name: random_forest_x, kind: random_forest}
  - {<<: *informed, name: mlp_x, kind: mlp}
  - {<<: *informed, name: boosting_x, kind: boosting}
  - {<<: *informed, name: lstm_x, kind: lstm}
  - {<<: *informed, name: patchtst_x, kind: patchtst}
  - {<<: *informed, name: blend_x, kind: blend}

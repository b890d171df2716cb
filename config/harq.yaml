# The one-day forecasts of Bollerslev, Patton and Quaedvlieg (2016), on their S&P 500 measures.
# The data are the set SP500RM of the R package HARModel, as realized/sp500rm.csv in the data folder.
# The insanity filter and the absent floor are the paper's; use them only to compare with it.
name: harq
assets:
  - name: sp500
    path: realized/sp500rm.csv
    columns: {realized: RV, quarticity: RQ, bipower: BPV, downside: RVn, upside: RVp}
    realized_units: percent_variance
estimators: [realized]
horizons: [1]
target: point
max_horizon: 1
min_train: 1000
test_start: 1900-01-01
benchmark: har
test_losses: [qlike, mse]
nested: [[har, harq], [har, shar], [har_rolling, har_j_rolling]]
models:
  # On an expanding window.
  - &paper {name: har, insanity_filter: true, floor: 1.0e-6}
  - {<<: *paper, name: harq}
  - {<<: *paper, name: shar}
  # On the last 1,000 days.
  - &rolling {<<: *paper, name: har_rolling, kind: har, window: 1000}
  - {<<: *rolling, name: har_j_rolling, kind: har_j}
  - {<<: *rolling, name: char_rolling, kind: char}
  # volgrid's benchmark, with its defaults.
  - log_har

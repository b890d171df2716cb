# The daily study of Wang and Lu (2024): squared returns of COMEX copper.
# If copper.csv is absent, Yahoo's HG=F is downloaded. That is a thinner contract than the paper's.
name: copper_daily
replicates: copper_daily
assets:
  - {name: copper, ticker: HG=F, start: 2000-01-04, end: 2023-03-02}
estimators: [close]
horizons: [1, 2, 3, 4, 5, 6, 7, 14, 30, 60, 90]
target: point
max_horizon: 90
min_train: 4077
window: 4077
test_start: 2016-05-19
labels: {copper: COMEX copper}
models:
  - log_har
  # The paper's models.
  - {name: garch, refit_every: 1}
  - {name: realized_garch, form: linear, refit_every: 1}
  - har
  - &network
    name: lstm
    units: 8
    lookback: 12
    use_returns: false
    scaling: minmax
    loss: mse
    dropout: 0.2
    learning_rate: 1.0e-4
    epochs: 50
    epoch_size: null
    batch_size: 16
    validation: 0        # stop early on the training loss
    warm_start: false
    weight_decay: 0
    clip_norm: null
    averaging: 0
  - {<<: *network, name: rnn, epochs: 30}
  - {<<: *network, name: gru, units: 16, dense: [4], batch_size: 64}
  # Ours, and the usual baselines.
  - blend
  - {name: log_realized_garch, kind: realized_garch}
  - har_wls
  - leverage_har
  - gjr_garch
  - ewma
  - no_change

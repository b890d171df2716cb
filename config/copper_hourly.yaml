# The hourly study of Wang and Lu (2024), on minute bars of COMEX copper in UTC, which you supply.
# 676 hours are 70% of two months of bars. For another file, set min_train and window to 70% of its hours.
name: copper_hourly
replicates: copper_hourly
assets:
  - name: copper
    path: copper_1min.csv
    period: hour
    sampling: 1min
    timezone: UTC
    session: 17:00-16:00
    session_timezone: America/Chicago
    min_coverage: 0      # the paper keeps every hour with a trade
estimators: [realized]
horizons: [1]
target: point
max_horizon: 1
min_train: 676
window: 676
test_start: 1900-01-01   # score every out-of-sample hour
risk: {min_history: 100}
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
  - harq
  - shar
  - gjr_garch
  - ewma
  - no_change

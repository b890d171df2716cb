# The networks on 4 to 10 years of 27 Dow stocks' 5-minute realized variance. See docs/accuracy.md.
name: short_dow
target: point
assets:
  - {path: realized/dow_rv5.csv, symbols: all, realized_units: percent_variance, start: 2015-01-01}
estimators: [realized]
test_start: 2019-01-01
models: [rnn, lstm, gru, cnn_lstm, transformer, patchtst]

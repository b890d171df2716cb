# The networks on 3 to 7 years of 30 indices' 5-minute realized variance. See docs/accuracy.md.
name: short_world
target: point
assets:
  - {path: realized/world_rv5.csv, symbols: all, realized_units: variance}
estimators: [realized]
test_start: 2016-06-01
models: [rnn, lstm, gru, cnn_lstm, transformer, patchtst]

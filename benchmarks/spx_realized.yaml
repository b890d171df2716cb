# The Oxford-Man Institute's daily 5-minute realized variance of the S&P 500. See docs/accuracy.md.
name: spx_realized
assets:
  - {name: spx, path: spx_realized.csv, columns: {realized: rv5, bipower: bv, downside: rsv}}
estimators: [realized]
models: [blend, leverage_har, shar, realized_garch]

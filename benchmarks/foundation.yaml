# Three pretrained forecasters on the first four Dow stocks' five-minute realized variance. See docs/accuracy.md.
name: foundation
target: point
assets:
  - {path: realized/dow_rv5.csv, symbols: [AMGN, AMZN, AXP, BA], realized_units: percent_variance, start: 2019-01-01}
estimators: [realized]
test_start: 2022-01-01
models:
  - {name: ttm, kind: foundation}
  - {name: chronos_bolt, kind: foundation, repository: amazon/chronos-bolt-small}
  - {name: chronos_2, kind: foundation, repository: amazon/chronos-2}

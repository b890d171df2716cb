# A study that needs nearly every rule, for the picture that `make dag` draws. It is planned, and never run.
name: every_rule
assets:
  - {name: sp500, sample: sp500}
  - {name: nasdaq, sample: nasdaq, start: 2010-01-01}
models: [pooled, lstm]
portfolios: [{name: book, weights: equal}]

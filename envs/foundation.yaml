# For `--sdm conda`: the rule fit_foundation. granite-tsfm chooses its own torch and scikit-learn, which are not ours.
channels: [conda-forge]
dependencies:
  - python=3.13
  - pip
  - pip:
      - exchange-calendars==4.13.6
      - numba==0.68.1
      - numpy==2.4.6
      - pandas==3.1.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pyyaml==6.0.5
      - scipy==1.17.1 ; python_full_version < '3.12'
      - scipy==1.18.1 ; python_full_version >= '3.12'
      - threadpoolctl==3.8.0
      - tqdm==4.70.2
      - chronos-forecasting==3.0.0
      - granite-tsfm==0.3.12

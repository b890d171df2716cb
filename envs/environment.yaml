# conda env create -f envs/environment.yaml
name: volgrid
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - pip:
      - -r requirements.txt
      - -e ..

# conda env create -f envs/environment.yaml
name: volgrid
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - pip:
      - -r requirements.txt
      - -e ..

# For `--sdm conda`: the rule fit_network. The pins are those of requirements.txt.
channels: [conda-forge]
dependencies:
  - python=3.13
  - pip
  - pip:
      - exchange-calendars==4.13.6
      - keras==3.16.0
      - numba==0.68.1
      - numpy==2.4.6
      - pandas==3.1.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pyyaml==6.0.5
      - scipy==1.17.1 ; python_full_version < '3.12'
      - scipy==1.18.1 ; python_full_version >= '3.12'
      - tensorflow==2.22.1 ; platform_machine != 'x86_64' or sys_platform != 'linux'
      - tensorflow-cpu==2.22.1 ; platform_machine == 'x86_64' and sys_platform == 'linux'
      - threadpoolctl==3.8.0
      - tqdm==4.70.2

# The jobs' environment under `snakemake --sdm conda`. The package itself comes from the workflow's own
# installation, so that planning and jobs are always of one version. Versions are those of lock.txt.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - antio==0.7.1
      - curryreader==0.1.2
      - defusedxml==0.7.1
      - huggingface_hub==2.9.0
      - Jinja2==3.1.6
      - matplotlib==3.11.2
      - mffpy==0.11.0
      - mne==1.13.2
      - mne-bids==0.20.0
      - numba==0.68.1
      - numpy==2.4.6
      - open_clip_torch==4.3.0
      - pandas==3.1.2
      - pillow==13.0.0
      - platformdirs==4.16.0
      - psutil==7.2.2
      - pydantic==2.14.4
      - pymatreader==1.3.2
      - requests==2.34.2
      - ruamel.yaml==0.19.1
      - safetensors==0.8.0
      - scipy==1.17.1
      - threadpoolctl==3.8.0
      - timm==1.0.32
      - torch==2.14.1
      - torchvision==0.29.1
      - tqdm==4.70.2
      - xarray==2026.9.0
      - zarr==3.1.6

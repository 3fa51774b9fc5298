# The environment of every rule under `snakemake --sdm conda`. The library itself is not installed
# here: metaprobe.post-deploy.sh points the environment at the copy that Snakemake is running.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - accelerate>=1.1
      - concept-erasure>=0.2.4
      - filelock>=3.15
      - h5py>=3.11
      - huggingface-hub>=1.33
      - jinja2>=3.1
      - lazy-loader>=0.4
      - loky>=3.5
      - matplotlib>=3.10
      - numba>=0.61
      - numpy>=2.0
      - nvidia-ml-py>=12
      - openpyxl>=3.1
      - pandas>=2.2
      - peft>=0.18
      - pooch>=1.8
      - protobuf>=4
      - psutil>=5.9
      - pulp>=2.9,<3.4
      - pyarrow>=17
      - pydantic>=2.8,<3
      - pyyaml>=6
      - safetensors>=0.5
      - scikit-learn>=1.6
      - scipy>=1.17
      - sentence-transformers>=6
      - sentencepiece>=0.2
      - threadpoolctl>=3.5
      - torch==2.13.0
      - tqdm>=4.66
      - transformers>=5.17,<6

# The vectors that `python -m benchmarks soft_fit soft soft_speed` needs besides those of laptop.yaml.
study: soft

settings:
  - { tasks: [trec-6], models: [gpt2], layers: [6, 12], analyses: [separability] }
  - { tasks: [sst2], models: [distilbert], analyses: [separability] }
  - { tasks: [truth], models: [smollm2-instruct], layers: [12], analyses: [separability] }

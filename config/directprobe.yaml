# The clusters and margins that Zhou and Srikumar (2021) published for bert-base-cased.
study: directprobe

settings:
  - tasks: [ps-role, ps-func]
    models: [bert-cased]
    analyses: [geometry]

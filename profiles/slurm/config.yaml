# snakemake --profile profiles/slurm --configfile config/paper.yaml
# Each rule states its own threads, memory, runtime and GPU. Set what is particular to your site here.
executor: slurm
jobs: 100
retries: 2 # each retry doubles the job's memory and runtime
latency-wait: 60
show-failed-logs: true

default-resources:
  # slurm_account: my-account
  # slurm_partition: cpu
  disk_mb: 0 # the default follows input size, and many sites have no scratch disk to give

# These settings reach only the rules that use a GPU. Under default-resources, a GPU model would
# make every job ask for a GPU.
set-resources:
  embed: &gpu
    gpu: 1 # 0 runs these rules on CPUs
    # slurm_partition: gpu
    # gpu_model: a100
    # gres: "gpu:a100:1"   # for sites that want --gres: then set gpu to 0 and leave out gpu_model
  embed_domains: *gpu
  train_ensemble: *gpu
  vote: *gpu
  probe_controls: *gpu
  probe_domains: *gpu
  edit_site: *gpu
  erase_layers: *gpu
  patch_layer: *gpu
  patch_together: *gpu

# A SLURM cluster. What is particular to yours goes into site.yaml.
executor: slurm
jobs: 1000 # the site's max_jobs is the cap that counts
local-cores: 2
retries: 2 # each with twice the memory and time, from the last checkpoint
latency-wait: 60
slurm-status-command: squeue # also works without an accounting database
slurm-init-seconds-before-status-checks: 10

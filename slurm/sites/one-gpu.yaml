# Gives each run one GPU, and runs many at once. This is the right choice for most grids. Copy this file and edit it.
launcher: slurm
# partition: gpu               # leave out any of these four to use the cluster's default
# account: my-project
# qos: normal
# constraint: a100
gpus_per_node: 1
cpus_per_process: 4
memory_gb: 16
time_minutes: 240              # a run that needs longer saves a checkpoint and is queued again
max_parallel: 32               # how many of the sweep's jobs may run at once

# cpu_jobs:                    # overrides for baselines, graph methods and the report, which need no GPU
#   partition: cpu
# runs_per_gpu: 2              # small runs can share a GPU
# setup:                       # shell lines that run at the start of each job
#   - module load cuda
# work_dir: $SCRATCH/wsd       # where checkpoints, weights and caches are stored
# keep_weights: selected       # keep only the best run on the dev set, for each method and encoder

# One GPU a run, and many runs at once: the right choice for most grids. Copy this file and edit it.
launcher: slurm
# partition: gpu               # null takes the cluster's default, as it does for these three
# account: my-project
# qos: normal
# constraint: a100
gpus_per_node: 1
cpus_per_process: 4
memory_gb: 16
time_minutes: 240              # a run that needs longer saves a checkpoint and queues again
max_parallel: 32               # jobs of the sweep that may run at once

# cpu_jobs:                    # baselines, graph methods and the report ask for no GPU
#   partition: cpu
# runs_per_gpu: 2              # small runs can share a card
# setup:                       # shell lines, before each job
#   - module load cuda
# work_dir: $SCRATCH/wsd       # checkpoints, weights and caches
# keep_weights: selected       # only the best run on dev, for each method and encoder

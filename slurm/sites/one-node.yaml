# Trains each run on a whole node of 8 GPUs, with DDP. This pays off only with batch sizes in the thousands.
# See docs/scaling.md.
launcher: slurm
# partition: gpu
# account: my-project
gpus_per_node: 8               # one process for each GPU
cpus_per_process: 4
memory_gb: 128                 # for the whole node
time_minutes: 120
strategy: ddp
cpu_jobs: {memory_gb: 16}

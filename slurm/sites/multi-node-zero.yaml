# Trains each run on 4 nodes of 8 GPUs, for an encoder whose optimiser state is too large for one GPU.
# It needs the `deepspeed` extra. Try it first with `wsd plan GRID --site FILE --check`.
launcher: slurm
# partition: gpu
# account: my-project
nodes: 4
gpus_per_node: 8
cpus_per_process: 4
memory_gb: 256
time_minutes: 240
strategy: zero2                # zero1 shards the optimiser state, zero2 also the gradients, zero3 also the weights
stall_minutes: 20              # how long to wait for an unresponsive rank before all ranks restart
cpu_jobs: {memory_gb: 16}
# setup:
#   - export NCCL_SOCKET_IFNAME=ib0
# sbatch:                      # any other sbatch option, by its long name
#   exclusive: true
# python: apptainer exec --nv --bind /scratch /scratch/images/wsd.sif python
# prepare: job                 # tokenise in a job, if the login node forbids heavy work

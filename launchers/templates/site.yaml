# A site says where and how runs are carried out, and never changes what they mean.
#   wsd sweep GRID --site site.yaml

launcher: local                # or slurm; then `wsd plan GRID --site site.yaml --check` tries it in short jobs
precision: auto                # the fastest that the hardware has, or bf16, fp16, fp32
checkpoint_minutes: 15
keep_weights: all              # or selected (the best on dev), or none
# processes_per_node: 2        # that train each run together; default: one for each GPU
# max_parallel: 4              # runs at once; default: one for each GPU. On Slurm, jobs at once; default: no limit
# runs_per_gpu: 2              # small runs can share a card
# work_dir: $SCRATCH/wsd       # for checkpoints, weights and caches

# With `launcher: slurm`. What is left out takes the cluster's default.
# partition: gpu
# account: my-project
# gpus_per_node: 1
# cpus_per_process: 4
# memory_gb: 16
# time_minutes: 240            # a run that needs longer saves a checkpoint and queues again
# cpu_jobs: {partition: cpu}   # for the jobs that need no GPU, if your GPU partition refuses them
# setup:                       # shell lines, before each job
#   - module load cuda

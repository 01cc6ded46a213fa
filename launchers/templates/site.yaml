# A site says where and how runs are carried out, and never changes their ids.
#   wsd sweep GRID --site site.yaml

launcher: local                # or slurm, which you can test with `wsd plan GRID --site site.yaml --check`
precision: auto                # the fastest that the hardware supports; or bf16, fp16 or fp32
checkpoint_minutes: 15
keep_weights: all              # or selected (the best runs on the dev set), or none
# processes_per_node: 2        # processes that train one run together; default: one for each GPU
# max_parallel: 4              # runs at once; default: one for each GPU. On Slurm, jobs at once; default: no limit
# runs_per_gpu: 2              # small runs can share a GPU
# work_dir: $SCRATCH/wsd       # where checkpoints, weights and caches are stored

# These keys are for `launcher: slurm`. Slurm options that you leave out take the cluster's defaults.
# partition: gpu
# account: my-project
# gpus_per_node: 1
# cpus_per_process: 4
# memory_gb: 16
# time_minutes: 240            # a run that needs longer saves a checkpoint and is queued again
# cpu_jobs: {partition: cpu}   # for the jobs that need no GPU, if your GPU partition refuses them
# setup:                       # shell lines that run at the start of each job
#   - module load cuda

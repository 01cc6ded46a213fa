# For a queue whose jobs can be preempted at any moment. Slurm requeues them, and each resumes from its checkpoint.
launcher: slurm
# partition: scavenger
# qos: preemptible
gpus_per_node: 1
cpus_per_process: 4
memory_gb: 16
time_minutes: 120
checkpoint_minutes: 3          # the most work that is lost if a job is preempted without warning
warning_seconds: 120           # time before the limit to score the dev set and save a checkpoint

# For the temporary test cluster that slurm/cluster.sh starts.
launcher: slurm
partition: main
cpus_per_process: 1
memory_gb: 4
time_minutes: 30

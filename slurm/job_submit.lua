-- The test cluster's site policies. `cluster` is its folder.

local function asks_for_a_gpu(job)
  for _, field in ipairs({ "tres_per_job", "tres_per_node", "tres_per_task" }) do
    if string.find(job[field] or "", "gpu") then return true end
  end
  return false
end

function slurm_job_submit(job, partitions, user)
  if job.partition == "gpu" and not asks_for_a_gpu(job) then
    slurm.log_user("Jobs in partition gpu must ask for a GPU")
    return slurm.ERROR
  end
  -- While the file `no-requeue` is in the cluster's folder, no new job can be requeued.
  local switch = io.open(cluster .. "/no-requeue")
  if switch then
    switch:close()
    job.requeue = 0
  end
  return slurm.SUCCESS
end

function slurm_job_modify(change, job, partitions, user)
  return slurm.SUCCESS
end

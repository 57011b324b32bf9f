-- allot's plugin, version 2, for Slurm's job_submit. Put it beside slurm.conf, and name your
-- partition here.
local partition = "gpu"

-- allot holds every GPU job of the partition until its turn, so a person's own hold needs another
-- sign. It goes at the start of the job's comment, since Slurm lets owners change that.
local held_by_owner = "[held]"
local held_by_administrator = "[held by an administrator]"

-- allot's reasons go in AdminComment, which only administrators can set.
local mark = "allot: "
local expedited = "allot: expedited; "

local function takes_gpus(job, before)
  -- An exclusive job gets all the GPUs of its nodes.
  if job.shared == slurm.JOB_SHARED_NONE then return true end
  for _, field in ipairs({ "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task" }) do
    local asked = job[field] or (before and before[field]) or ""
    if string.find("," .. asked .. ",", "[,:/]gpu[,:=]") then return true end
  end
  return false
end

local function names_partition(list)
  return string.find("," .. (list or "") .. ",", "," .. partition .. ",", 1, true) ~= nil
end

local function is_default(partitions)
  return partitions[partition] ~= nil and partitions[partition].flag_default == 1
end

local function starts_with(text, start)
  return string.sub(text or "", 1, #start) == start
end

-- The sign that a comment starts with, if any, and the rest.
local function split_comment(comment)
  for _, sign in ipairs({ held_by_owner, held_by_administrator }) do
    if starts_with(comment, sign) then return sign, string.sub(comment, #sign + 1) end
  end
  return nil, comment or ""
end

local function refuse(why)
  slurm.log_user("allot schedules the partition %s, where %s", partition, why)
  return slurm.ERROR
end

local function is_pending(job)
  return job.job_state % 256 == 0
end

local function is_waiting_mark(text)
  return starts_with(text, mark) and not starts_with(text, "allot: released;")
    and not starts_with(text, "allot: interrupted ")
end

local function with_expediting(text, wanted)
  local reason = string.sub(text, 1 + #(starts_with(text, expedited) and expedited or mark))
  return (wanted and expedited or mark) .. reason
end

local function any_waits_for_allot()
  for _, job in pairs(slurm.jobs) do
    if starts_with(job.admin_comment, mark) and is_pending(job) and not split_comment(job.comment) then
      return true
    end
  end
  return false
end

function slurm_job_submit(job, partitions, _)
  local chosen = job.partition or (is_default(partitions) and partition or "")
  if not (names_partition(chosen) and takes_gpus(job)) then return slurm.SUCCESS end
  if chosen ~= partition then return refuse("a GPU job must name no other partition") end
  if (job.het_job_offset or slurm.NO_VAL) ~= slurm.NO_VAL then
    return refuse("a GPU job cannot be heterogeneous")
  end

  -- srun -I cannot wait even for allot. It may take idle GPUs, but none that another job waits for.
  if job.immediate ~= 0 and not job.script then
    if any_waits_for_allot() then
      return refuse("other jobs are waiting; --immediate=10 gives this one 10 s to get its turn")
    end
    job.admin_comment = "allot: immediate"
    return slurm.SUCCESS
  end

  if job.priority == 0 then job.comment = held_by_owner .. (job.comment or "") end
  job.priority = 0
  job.admin_comment = "allot: new"
  return slurm.SUCCESS
end

function slurm_job_modify(change, job, _, uid)
  local by_owner = uid ~= 0 and uid == job.user_id
  -- Only an administrator can set this comment, and allot sets it with each of its own holds.
  if change.admin_comment and not by_owner then
    -- allot may not have seen yet that the job was expedited, or that this was undone.
    if is_waiting_mark(change.admin_comment) and is_waiting_mark(job.admin_comment) then
      change.admin_comment = with_expediting(change.admin_comment, starts_with(job.admin_comment, expedited))
    end
    return slurm.SUCCESS
  end
  -- Under priority/basic, a new nice value would lift a hold.
  local changes_nice = change.nice ~= slurm.NO_VAL

  if not starts_with(job.admin_comment, mark) then
    if by_owner and is_pending(job) and names_partition(change.partition or job.partition)
      and takes_gpus(change, job) then
      if changes_nice then return slurm.ESLURM_ACCESS_DENIED end
      change.priority = 0
    end
    return slurm.SUCCESS
  end

  local sign, comment = split_comment(job.comment)
  local holds, releases = change.priority == 0, change.priority == slurm.INFINITE
  local changes_priority = change.priority ~= slurm.NO_VAL and not holds
  if by_owner then
    -- Slurm would act on this before allot has looked, as on a new begin time after a requeue.
    local is_loose = is_pending(job) and job.priority ~= 0 and not holds
    if changes_nice or is_loose or (changes_priority and not (releases and sign == held_by_owner))
      or (sign == held_by_administrator and (holds or change.comment)) then
      return slurm.ESLURM_ACCESS_DENIED
    end
  end
  if change.comment then
    comment = select(2, split_comment(change.comment))
    change.comment = (sign or "") .. comment
  end
  if changes_priority and not releases and job.priority == 0 and is_waiting_mark(job.admin_comment) then
    change.admin_comment = with_expediting(job.admin_comment, change.priority > 1)
    change.priority = slurm.NO_VAL
  elseif holds then
    change.comment = (by_owner and held_by_owner or held_by_administrator) .. comment
  elseif releases and sign then
    change.priority = slurm.NO_VAL
    -- Slurm takes an empty comment for no change.
    change.comment = comment == "" and " " or comment
  end
  return slurm.SUCCESS
end

// What the figures and the policies mean, in a line each. docs/figures.md has the exact rules.

/** @import { Column } from "./data.js" */

/** @type {Record<string, string | undefined>} */
export const figureMeanings = {
  completed: "Jobs that did all their work before the replay ended.",
  killed: "Stopped for another job, and unable to resume.",
  lost_gpu_hours: "Spent on runs that were killed, or on a node that failed.",
  rejected: "Refused at submission, so they count in no other figure.",
  preemptions: "Times that a job had to give up its GPUs.",
  mean_demand: "By services, and by jobs that waited or ran, on average.",
  occupancy: "Of all GPU time, the part that jobs or services held.",
  utilization: "That, less saving, restarting, lost work and idle services.",
  fill: "It leaves out GPUs that nobody asked for.",
  goodput: "Jobs' GPU time, less saving, restarting and lost work.",
  fragmentation: "Enough were free for a waiting job, but not together.",
  value: "Useful GPU-hours times priority, halved for each day waited.",
  impact: "How much the top tenth by priority ran rather than waited.",
  delivered: "An account is owed its share while it asks for it.",
  delivered_worst: "Of those that are owed 100 GPU-hours or more.",
  funded_share: "The rest ran unfunded: free of charge, and unprotected.",
  wait_p50_s: "Half of the jobs started sooner.",
  wait_p90_s: "Nine jobs in ten started sooner.",
  debug_wait_p90_s: "Jobs on 1 or 2 GPUs that ask for up to 15 min.",
  wide_wait_p90_s: "Jobs on 32 GPUs or more.",
  unmet_share: "What services needed and did not get.",
  unmet_gpu_hours: "The same, summed over all services.",
  service_idle_gpu_hours: "Held above their need, and so lost to jobs.",
  static_idle_gpu_hours: "If each service always held its peak.",
};

const policyMeanings = new Map([
  ["fair-share", "allot's own: budgets and time slices"],
  ["horizon", "allot's planner for priority-weighted work"],
  ["fair-horizon", "allot's planner, under budgets"],
  ["fair-tree", "baseline nearest to a tuned Slurm"],
  ["fifo", "baseline: strictly in order of arrival"],
  ["backfill", "baseline: by arrival, and small jobs fill gaps"],
  ["priority", "baseline: the highest priority first"],
]);

/** @param {Column} column */
export function columnMeaning({ observed, whatIf, policy }) {
  if (observed) return "what really happened";
  return whatIf ? "as if every job could save its work and resume" : policyMeanings.get(policy);
}

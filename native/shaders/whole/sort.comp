#version 450
// Makes the experts' list of jobs from the routes, with a workgroup for each expert and nothing shared between them.
// Expert e, with sorted picks `start` to `end`, owns the jobs from start / job_tokens + e to end / job_tokens + e:
// enough for its picks, and the rest are empty. The order within an expert varies, and changes no result.
#include "shaders/whole/common.glsl"

layout(push_constant) uniform Push { ColiSortPush p; };

shared uint before, own, placed;

uint expert_of(uint pick) { return Words(p.routes).at[2 * pick]; }

void write_job(uint number, uint expert, uint first, uint count) {
  Words job = Words(at(p.jobs, number, 12));
  job.at[0] = expert;
  job.at[1] = first;
  job.at[2] = count;
}

void main() {
  Words sorted = Words(p.sorted);
  if (p.job_tokens == 0) {
    uint pick = item_number();
    if (pick >= p.picks) return;
    sorted.at[pick] = pick;
    write_job(pick, expert_of(pick), pick, 1);
    return;
  }
  uint thread = gl_LocalInvocationID.x, expert = gl_WorkGroupID.x, lower = 0, same = 0;
  if (thread == 0) before = own = placed = 0;
  barrier();
  for (uint pick = thread; pick < p.picks; pick += THREADS) {
    lower += uint(expert_of(pick) < expert);
    same += uint(expert_of(pick) == expert);
  }
  atomicAdd(before, lower);
  atomicAdd(own, same);
  barrier();
  for (uint pick = thread; same > 0 && pick < p.picks; pick += THREADS) {
    if (expert_of(pick) == expert) sorted.at[before + atomicAdd(placed, 1)] = pick;
  }
  uint first_job = before / p.job_tokens + expert, jobs = (before + own) / p.job_tokens + expert + 1 - first_job;
  for (uint i = thread; i < jobs; i += THREADS) {
    uint done = min(i * p.job_tokens, own);
    write_job(first_job + i, expert, before + done, min(own - done, p.job_tokens));
  }
}

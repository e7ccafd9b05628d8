#include "kernels/residual/gate.h"

#include "kernels/rows.h"
#include "kernels/simd.h"

typedef struct {
  float *x;
  const float *gate;
  int64_t width, gate_width;
  bool silu;
} Gating;

static void gate_row(const Gating *job, int64_t row) {
  for (int64_t i = row * job->width, left = job->width; left > 0; i += LANES, left -= LANES) {
    vf gate = job->gate_width == 1 ? vsplat(job->gate[row]) : vload_first(job->gate + i, left);
    vstore_first(job->x + i, vload_first(job->x + i, left) * (job->silu ? gate * vsigmoid(gate) : vsigmoid(gate)),
                 left);
  }
}
COLI_ROW_TASK(gate_rows, gate_row)

void coli_gate(ColiRun *run, float *x, const float *gate, int64_t width, int64_t gate_width, bool silu) {
  coli_for_rows(run, run->rows, 2 * width, gate_rows, &(Gating){x, gate, width, gate_width, silu});
}

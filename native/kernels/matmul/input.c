#include "kernels/matmul/input.h"

#include "kernels/rows.h"
#include "kernels/simd.h"

typedef int8_t vbytes __attribute__((vector_size(LANES)));

COLI_INLINE void pack_group(ColiPacked *packed, const float *values, int first_block, int blocks) {
  vf largest = {0}, poison = {0};
  for (int i = 32 * first_block; i < 32 * (first_block + blocks); i += LANES) {
    largest = vmax(largest, vabs(vload(values + i)));
    poison += vload(values + i) * 0.0f; // carries a NaN into the scale, since no code can
  }
  float size = vlargest(largest) + vsum(poison), inverse = size > 1e-30f ? 127 / size : 0;
  for (int block = first_block; block < first_block + blocks; block++) {
    vf sum = {0};
    for (int i = 32 * block; i < 32 * block + 32; i += LANES) {
      vf scaled = inverse > 0 ? vload(values + i) * inverse : (vf){0};
      vbytes codes = __builtin_convertvector(vnearest(scaled), vbytes);
      memcpy(packed->codes + i, &codes, sizeof codes);
      sum += vround(scaled);
    }
    packed->sums[block] = (int32_t)vsum(sum);
    packed->scales[block] = size / 127;
  }
}

COLI_INLINE void separate_pairs(int8_t codes[COLI_PACKED_COLUMNS]) {
  typedef uint16_t Pairs __attribute__((vector_size(2 * LANES)));
  Pairs pairs[COLI_PACKED_COLUMNS / 2 / LANES];
  memcpy(pairs, codes, sizeof pairs);
  for (int i = 0; i < COLI_PACKED_COLUMNS / 2 / LANES; i++) {
    vbytes evens = __builtin_convertvector(pairs[i], vbytes), odds = __builtin_convertvector(pairs[i] >> 8, vbytes);
    memcpy(codes + i * LANES, &evens, sizeof evens);
    memcpy(codes + i * LANES + COLI_PACKED_COLUMNS / 2, &odds, sizeof odds);
  }
}

void coli_pack(ColiPacked *packed, const float *values, int64_t count, ColiInputForm form) {
  float padded[COLI_PACKED_COLUMNS];
  if (count < COLI_PACKED_COLUMNS) {
    memset(padded, 0, sizeof padded);
    values = memcpy(padded, values, (size_t)count * sizeof *values);
  }
  if (form == COLI_INPUT_BY_128) {
    pack_group(packed, values, 0, 4);
  } else {
    for (int block = 0; block < 4; block++) pack_group(packed, values, block, 1);
  }
  if (form == COLI_INPUT_PAIRS) separate_pairs(packed->codes);
}

typedef struct {
  ColiPacked *packed;
  const float *in;
  int64_t columns;
  ColiInputForm form;
} Packing;

static void pack_row(const Packing *job, int64_t row) {
  ColiPacked *packed = job->packed + row * coli_ceil_div(job->columns, COLI_PACKED_COLUMNS);
  for (int64_t i = 0; i < job->columns; i += COLI_PACKED_COLUMNS) {
    coli_pack(packed++, job->in + row * job->columns + i, job->columns - i, job->form);
  }
}
COLI_ROW_TASK(pack_rows, pack_row)

ColiInput coli_input_for(const ColiRun *run, const ColiMatrix *matrix, const float *in) {
  Packing job = {run->packed, in, matrix->columns, coli_input_form(run, matrix)};
  bool packs = job.form != COLI_INPUT_FLOAT;
  if (packs) coli_for_rows(run, run->rows, job.columns, pack_rows, &job);
  return (ColiInput){job.form, packs ? run->packed : (const void *)in, coli_input_row_bytes(job.form, job.columns)};
}

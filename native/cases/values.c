// Seeded inputs, outputs and state.
#include <stdlib.h>

#include "cases/trial.h"
#include "runtime/base/half.h"

static void fill(ColiFormat format, void *values, int64_t count, float spread) {
  for (int64_t i = 0; i < count; i++) {
    float value = ((float)(trial_random() >> 40) * 0x1p-23f - 1) * spread;
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (format == COLI_F32) {
      ((float *)values)[i] = value;
    } else {
      ((uint16_t *)values)[i] = format == COLI_F16 ? coli_to_f16(value) : (uint16_t)(bits >> 16);
    }
  }
}

static void *seeded(BufferKind kind, ColiFormat format, int64_t count, float spread) {
  bool is_new;
  Buffer *buffer = trial_buffer(kind, count * coli_float_bytes(format), &is_new);
  if (is_new) {
    fill(format, buffer->data, count, spread);
    trial_keep(buffer);
  }
  return buffer->data;
}

const float *case_inputs(int64_t count) { return seeded(BUFFER_INPUT, COLI_F32, count, 2); }
float *case_outputs(int64_t count) { return seeded(BUFFER_FLOATS, COLI_F32, count, 2); }
int32_t *case_integer_outputs(int64_t count) { return seeded(BUFFER_INTEGERS, COLI_F32, count, 0); }
void *case_route_outputs(int64_t count) { return seeded(BUFFER_ROUTES, COLI_F32, 2 * count, 0); }

const int64_t *case_numbers(int64_t count, int64_t below) {
  bool is_new;
  Buffer *buffer = trial_buffer(BUFFER_INPUT, count * (int64_t)sizeof(int64_t), &is_new);
  int64_t *numbers = (int64_t *)buffer->data;
  for (int64_t i = 0; is_new && i < count; i++) numbers[i] = (int64_t)(trial_random() % (uint64_t)below);
  if (is_new) trial_keep(buffer);
  return numbers;
}

double *case_reference(const float *outputs) {
  Buffer *buffer = trial.buffers, *end = buffer + trial.buffer_count;
  while (buffer < end && !(buffer->kind == BUFFER_FLOATS && buffer->data == (const char *)outputs)) buffer++;
  trial_require(buffer < end, "case_reference takes what case_outputs gave.");
  if (!buffer->reference) buffer->reference = coli_allocate(buffer->bytes / 4, sizeof(double), &trial.error);
  trial_require(buffer->reference, "Out of memory.");
  return buffer->reference;
}

const ColiState *case_state(ColiStateExtent extent, int64_t entry_values, int64_t entry_tokens, int64_t window) {
  trial_require(trial.state_count < MAX_STATES, "A row asks for too many states.");
  int64_t context = trial.spans[0].position + trial.run.rows;
  int64_t tokens = extent == COLI_STATE_CONTEXT ? context : window + COLI_UNDO_TOKENS + entry_tokens - 1;
  bool halves = !trial.run.exact && (extent == COLI_STATE_CONTEXT || extent == COLI_STATE_WINDOW);
  ColiState *state = case_scratch(sizeof *state);
  *state = (ColiState){.index = trial.state_count++,
                       .extent = extent,
                       .format = halves ? COLI_F16 : COLI_F32,
                       .entry_values = entry_values,
                       .entry_tokens = entry_tokens,
                       .entries = extent == COLI_STATE_SEQUENCE ? 1 : coli_ceil_div(tokens, entry_tokens)};
  for (int64_t span = 0; span < trial.run.span_count; span++) {
    trial.states[span][state->index] =
        seeded(halves ? BUFFER_HALVES : BUFFER_FLOATS, state->format, state->entries * entry_values, 2);
  }
  return state;
}

// Any byte is a valid code, but for FP8's two NaNs.
static void fill_scaled(const ColiMatrix *matrix, float spread) {
  float largest_code = matrix->format == COLI_SCALED_FP8 ? 448 : matrix->format == COLI_SCALED_INT8 ? 128 : 8;
  for (int64_t row = 0; row < matrix->rows; row++) {
    uint8_t *codes = (uint8_t *)matrix->data + coli_rows_bytes(matrix, row),
            *scales = codes + coli_scales_offset(matrix);
    for (; codes < scales; codes++) {
      *codes = (uint8_t)trial_random();
      if (matrix->format == COLI_SCALED_FP8 && (*codes & 127) == 127) --*codes;
    }
    for (int64_t group = 0; group < coli_row_groups(matrix); group++) {
      float scale = spread / largest_code * (0.5f + (float)(trial_random() % 1024) / 512);
      if (matrix->scale_bytes == 1) {
        scales[group] = (uint8_t)(127 + ilogbf(scale));
      } else {
        memcpy(scales + 4 * group, &scale, sizeof scale);
      }
    }
  }
}

static void fill_tiled(const ColiMatrix *matrix, float spread) {
  float *values = coli_allocate(matrix->rows * matrix->columns, sizeof *values, &trial.error);
  trial_require(values, "Out of memory.");
  fill(COLI_F32, values, matrix->rows * matrix->columns, spread);
  coli_isa_recode(coli_isa_count() - 1)(matrix, &(ColiMatrix){COLI_F32, matrix->rows, matrix->columns, values});
  free(values);
}

const ColiMatrix *case_matrix(ColiFormat format, int64_t rows, int64_t columns) {
  ColiMatrix *matrix = case_scratch(sizeof *matrix);
  // FP8 is published with both kinds of scale; a matrix with an odd number of rows gets the one-byte kind.
  bool powers = format == COLI_SCALED_FP4 || (format == COLI_SCALED_FP8 && rows % 2);
  *matrix = (ColiMatrix){format, rows, columns, NULL, format == COLI_SCALED_FP4 ? COLI_FP4_GROUP : 128, powers ? 1 : 4};
  bool is_new;
  Buffer *buffer = trial_buffer(BUFFER_INPUT, coli_matrix_bytes(matrix), &is_new);
  matrix->data = buffer->data;
  if (!is_new) return matrix;
  float spread = sqrtf(3 / (float)columns);
  if (coli_is_scaled(format)) {
    fill_scaled(matrix, spread);
  } else if (coli_is_tiled(format)) {
    fill_tiled(matrix, spread);
  } else {
    fill(format, buffer->data, rows * columns, spread);
  }
  trial_keep(buffer);
  return matrix;
}

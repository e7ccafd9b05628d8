// smmla multiplies two tokens by two rows, over a step of 8 columns:
//
//   tokens    | a: 8 columns | b: 8 columns |
//   weights   | r: 8 columns | s: 8 columns |        sums  | a.r | a.s | b.r | b.s |
//
// So the tokens are paired once for a strip's panels, and a tile is widened and paired once for all the tokens. The
// sums are integers, and the float step is the one of panels.neon.c, so the bits are the same.
#include "kernels/matmul/panels_i8mm.h"

#include "kernels/matmul/tile.h"

enum {
  STEP = 8,
  BLOCK_STEPS = 32 / STEP,
  MOST_STEPS = COLI_INT4_TILE_COLUMNS / STEP,
  ROW_PAIRS = COLI_PANEL_ROWS / 2,
  TOKEN_PAIRS = COLI_I8MM_TOKENS / 2
};

typedef struct {
  int8x16_t weights[MOST_STEPS][ROW_PAIRS];
  int8x16_t tokens[COLI_STRIP_TOKENS / 2][MOST_STEPS];
} Paired;

// The last token fills up the last group.
static void pair_tokens(Paired *paired, const ColiTokens *tokens, int64_t column, int steps) {
  int64_t record = column / COLI_PACKED_COLUMNS, offset = column % COLI_PACKED_COLUMNS;
  for (int t = 0; t < coli_round_up(tokens->count, COLI_I8MM_TOKENS); t += 2) {
    const ColiPacked *a = tokens->rows[coli_min(t, tokens->count - 1)],
                     *b = tokens->rows[coli_min(t + 1, tokens->count - 1)];
    for (int step = 0; step < steps; step++) {
      int64_t at = offset + STEP * step;
      paired->tokens[t / 2][step] = vcombine_s8(vld1_s8(a[record].codes + at), vld1_s8(b[record].codes + at));
    }
  }
}

// `first` and `second` are four rows of a step's first and second four columns.
COLI_INLINE void pair_rows(Paired *paired, int step, int lane, uint8x16_t first, uint8x16_t second) {
  paired->weights[step][lane / 2] = (int8x16_t)vzip1q_u32((uint32x4_t)first, (uint32x4_t)second);
  paired->weights[step][lane / 2 + 1] = (int8x16_t)vzip2q_u32((uint32x4_t)first, (uint32x4_t)second);
}

// A weight times its multiplier fits a signed byte.
static void pair_int4(Paired *paired, const ColiTile *tile) {
  for (int lane = 0; lane < COLI_PANEL_ROWS; lane += LANES) {
    for (int block = 0; block < MOST_STEPS / BLOCK_STEPS; block++) {
      uint8x16_t multiplier = (uint8x16_t)(((vu)coli_int4_multiplier(tile, lane, block) & 255) * 0x01010101u);
      COLI_UNROLL
      for (int i = 0; i < BLOCK_STEPS; i++) {
        uint8x16_t both = (uint8x16_t)vload(tile->codes[BLOCK_STEPS * block + i] + lane),
                   zero = vdupq_n_u8(COLI_INT4_ZERO);
        pair_rows(paired, BLOCK_STEPS * block + i, lane, ((both & 15) - zero) * multiplier,
                  ((both >> 4) - zero) * multiplier);
      }
    }
  }
}

static void pair_int8(Paired *paired, const ColiTile *tile) {
  for (int step = 0; step < COLI_INT8_TILE_COLUMNS / STEP; step++) {
    COLI_UNROLL
    for (int lane = 0; lane < COLI_PANEL_ROWS; lane += LANES) {
      pair_rows(paired, step, lane, (uint8x16_t)vload(tile->codes[2 * step] + lane) ^ 128,
                (uint8x16_t)vload(tile->codes[2 * step + 1] + lane) ^ 128);
    }
  }
}

// The columns of a tile that share their float scales, and where the activations have theirs.
typedef struct {
  int first_step, steps;
  int64_t record, block;
  vf scales[COLI_PANEL_ROWS / LANES];
} Scaled;

// A panel by the group of tokens from `first` on.
COLI_INLINE void multiply_group(ColiStripRow *out, int row, const Paired *paired, const Scaled *scaled,
                                const ColiTokens *tokens, int first) {
  int32x4_t sums[TOKEN_PAIRS][ROW_PAIRS] = {0};
  for (int step = scaled->first_step; step < scaled->first_step + scaled->steps; step++) {
    COLI_UNROLL
    for (int r = 0; r < ROW_PAIRS; r++) {
      COLI_UNROLL
      for (int p = 0; p < TOKEN_PAIRS; p++)
        sums[p][r] = vmmlaq_s32(sums[p][r], paired->tokens[first / 2 + p][step], paired->weights[step][r]);
    }
  }
  COLI_UNROLL
  for (int t = 0; t < COLI_I8MM_TOKENS; t++) {
    if (first + t >= tokens->count) continue;
    float input_scale = ((const ColiPacked *)tokens->rows[first + t])[scaled->record].scales[scaled->block];
    COLI_UNROLL
    for (int r = 0; r < ROW_PAIRS; r += 2) {
      int64x2_t a = (int64x2_t)sums[t / 2][r], b = (int64x2_t)sums[t / 2][r + 1];
      coli_add_scaled_sum(out[first + t] + row + 2 * r, (vi)(t % 2 ? vzip2q_s64(a, b) : vzip1q_s64(a, b)),
                          scaled->scales[r / 2], input_scale);
    }
  }
}

void coli_panels_i8mm(ColiStripRow *out, ColiPanels weights, ColiFormat format, const ColiTokens *tokens) {
  Paired paired;
  bool int4 = format == COLI_INT4;
  int steps = (int)coli_tile_columns(format) / STEP, scaled_steps = int4 ? steps : BLOCK_STEPS;
  for (int64_t index = 0; index < weights.tiles_per_panel; index++) {
    pair_tokens(&paired, tokens, index * steps * STEP, steps);
    for (int panel = 0; panel < weights.panels; panel++) {
      const ColiTile *tile = weights.tiles + panel * weights.tiles_per_panel + index;
      for (int line = 0; line < COLI_TILE_BYTES / 64; line++)
        coli_prefetch_line(tile, coli_tiles_to_next(index, weights.tiles_per_panel), line);
      (int4 ? pair_int4 : pair_int8)(&paired, tile);
      for (int step = 0; step < steps; step += scaled_steps) {
        int64_t column = (index * steps + step) * STEP;
        Scaled scaled = {step, scaled_steps, column / COLI_PACKED_COLUMNS, column % COLI_PACKED_COLUMNS / 32, {{0}}};
        for (int lane = 0; lane < COLI_PANEL_ROWS; lane += LANES)
          scaled.scales[lane / LANES] =
              int4 ? coli_int4_scale(tile, lane) : coli_int8_scale(tile, lane, step / BLOCK_STEPS);
        for (int first = 0; first < tokens->count; first += COLI_I8MM_TOKENS)
          multiply_group(out, panel * COLI_PANEL_ROWS, &paired, &scaled, tokens, first);
      }
    }
  }
}

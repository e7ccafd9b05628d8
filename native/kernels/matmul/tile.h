// Reads a tile's head line for the rows from `lane` on. runtime/storage/matrix.h draws the layout.
#pragma once

#include "kernels/simd.h"

COLI_INLINE vf coli_int4_scale(const ColiTile *tile, int lane) {
  return (vf)(((vu)vload(tile->head + lane) & 0xfff00000u) >> 1);
}

COLI_INLINE vi coli_int4_multiplier(const ColiTile *tile, int lane, int block) {
  return (vi)((vu)vload(tile->head + lane) << (27 - 5 * block)) >> 27;
}

COLI_INLINE vf coli_int8_scale(const ColiTile *tile, int lane, int block) {
  vu head = (vu)vload(tile->head + lane);
  return (vf)(block ? head & 0xffff0000u : head << 16);
}

// The weights of one column of the tile.
COLI_INLINE vf coli_tile_column(ColiFormat format, const ColiTile *tile, int lane, int column) {
  if (format == COLI_INT8) {
    vu codes = (vu)vload(tile->codes[column / 4] + lane) >> (8 * (column % 4)) & 255;
    return vfloat((vi)codes - (int)COLI_INT8_ZERO) * coli_int8_scale(tile, lane, column / 32);
  }
  vu codes = (vu)vload(tile->codes[column / 8] + lane) >> (8 * (column % 4) + (column & 4)) & 15;
  return vfloat(((vi)codes - (int)COLI_INT4_ZERO) * coli_int4_multiplier(tile, lane, column / 32)) *
         coli_int4_scale(tile, lane);
}

// out += sum x (weights' scale x activations' scale): the one float step of the integer kernels.
COLI_INLINE void coli_add_scaled_sum(float *out, vi sum, vf weight_scale, float input_scale) {
  vstore(out, vfma(vfloat(sum), weight_scale * input_scale, vload(out)));
}

// From tile `index` of a panel to the one that takes its place: the next, or after the last, the first of the same
// panel in the next strip, which the pool mostly gives to the same thread.
COLI_INLINE int64_t coli_tiles_to_next(int64_t index, int64_t tiles_per_panel) {
  return index + 1 < tiles_per_panel ? 1 : 1 + 3 * tiles_per_panel;
}

// Asks for a line of the tile that is `ahead` tiles on, which may be past the matrix's end.
COLI_INLINE void coli_prefetch_line(const ColiTile *tile, int64_t ahead, int line) {
  __builtin_prefetch((const void *)((uintptr_t)tile + (uintptr_t)(ahead * COLI_TILE_BYTES + line * 64)));
}

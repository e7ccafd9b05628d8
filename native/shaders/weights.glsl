// Reads the formats that runtime/storage/matrix.h draws, four rows at a time. `form` is always a specialisation
// constant from coli_matrix_layout, so a pipeline keeps the code of one format.
#include "shaders/memory.glsl"

#include "shaders/codes.glsl"
#include "shaders/layout.h"

layout(buffer_reference, std430, buffer_reference_align = 4) readonly buffer CodeWords { uint at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer CodeQuads { uvec4 at[]; };

struct Matrix {
  ColiAddress address;
  uint rows, columns, group;
};

// Four rows. Not every driver hoists arithmetic out of a loop, so all that no column changes is here.
struct Band {
  ColiAddress start; // of the first row, or of the rows' words in their panel's first line
  uvec4 offsets;     // of each row from `start`
  uint columns, group, scales_offset;
};

const uint PANEL_ROWS = 16, LINE_BYTES = 4 * PANEL_ROWS, TILE_BYTES = 17 * LINE_BYTES;

uint format_of(uint form) { return form & COLI_LAYOUT_FORMAT; }
bool is_ragged(uint form) { return (form & COLI_LAYOUT_RAGGED) != 0; }
bool is_tiled(uint form) { return form == COLI_LAYOUT_INT8 || form == COLI_LAYOUT_INT4; }
bool is_float(uint form) { return format_of(form) <= COLI_LAYOUT_BF16; }
uint scale_bytes(uint form) { return (form & COLI_LAYOUT_POWERS) != 0 ? 1 : 4; }
uint tile_columns(uint form) { return form == COLI_LAYOUT_INT4 ? 128 : 64; }

// Of the row-major formats. It is also the bytes of an octet.
uint code_bits(uint form) {
  uint format = format_of(form);
  if (is_float(form)) return format == COLI_LAYOUT_F32 ? 32 : 16;
  return format == COLI_LAYOUT_SCALED_FP4 || format == COLI_LAYOUT_SCALED_INT4 ? 4 : 8;
}

// `row` is a multiple of 4. Rows past the edge are some of the matrix's others, or its padding.
Band band_at(uint form, Matrix matrix, uint row) {
  uint last = matrix.rows - 1, first = min(row, last & ~3u);
  if (is_tiled(form)) {
    uint panel_bytes = ceil_div(matrix.columns, tile_columns(form)) * TILE_BYTES;
    return Band(after(at(matrix.address, first / PANEL_ROWS, panel_bytes), first % PANEL_ROWS * 4), uvec4(0), 0, 0, 0);
  }
  uint bits = code_bits(form), scales_offset = ceil_div(matrix.columns, 32) * 4 * bits;
  uint row_bytes = is_float(form) ? matrix.columns * (bits / 8)
                                  : scales_offset + ceil_div(matrix.columns, matrix.group) * scale_bytes(form);
  return Band(at(matrix.address, first, row_bytes), min(uvec4(0, 1, 2, 3), last - first) * row_bytes, matrix.columns,
              matrix.group, scales_offset);
}

// A line has a word for each row, so one load serves the band. Line 0 is the head.
uvec4 tile_line(uint form, Band band, uint column, uint line) {
  return CodeQuads(after(band.start, column / tile_columns(form) * TILE_BYTES + line * LINE_BYTES)).at[0];
}

uint word_around(ColiAddress byte) { return CodeWords(ColiAddress(byte.x & ~3u, byte.y)).at[0]; }
// The same, shifted down to the byte.
uint word_from(ColiAddress byte) { return word_around(byte) >> (byte.x % 4 * 8); }

// A ragged word may straddle two. No word is read that has no byte of the row: only rows of floats have no padding.
uint word_at(uint form, Band band, uint row, uint offset) {
  if (!is_ragged(form)) return CodeWords(after(band.start, band.offsets[row] + offset)).at[0];
  uvec2 ends = uvec2(offset, offset + 3);
  if (is_float(form)) ends = min(ends, band.columns * (code_bits(form) / 8) - 1);
  ColiAddress first = after(band.start, band.offsets[row] + ends.x);
  uint high = word_around(after(band.start, band.offsets[row] + ends.y));
  return word_from(first) | (high << 8 << (24 - first.x % 4 * 8));
}

// Words from one base, which drivers merge into one load.
uvec2 pair_at(uint form, Band band, uint row, uint offset) {
  if (is_ragged(form)) return uvec2(word_at(form, band, row, offset), word_at(form, band, row, offset + 4));
  CodeWords words = CodeWords(after(band.start, band.offsets[row] + offset));
  return uvec2(words.at[0], words.at[1]);
}

uvec4 quad_at(uint form, Band band, uint row, uint offset) {
  if (!is_ragged(form)) return CodeQuads(after(band.start, band.offsets[row] + offset)).at[0];
  return uvec4(pair_at(form, band, row, offset), pair_at(form, band, row, offset + 8));
}

// What each row's codes are multiplied by. It holds for 16 columns from any multiple of 16.
vec4 scales_at(uint form, Band band, uint column) {
  if (is_float(form)) return vec4(1);
  if (is_tiled(form)) {
    uvec4 head = tile_line(form, band, column, 0);
    if (form == COLI_LAYOUT_INT8) return uintBitsToFloat(head >> (column / 32 % 2 * 16) << 16);
    return vec4(bitfieldExtract(ivec4(head), int(column / 32 % 4 * 5), 5)) * uintBitsToFloat(head >> 20 << 19);
  }
  uint format = format_of(form);
  uint offset = band.scales_offset + column / (format == COLI_LAYOUT_SCALED_FP4 ? 32 : band.group) * scale_bytes(form);
  vec4 scales;
  [[unroll]] for (uint row = 0; row < 4; row++) {
    scales[row] = scale_bytes(form) == 4 ? uintBitsToFloat(word_at(form, band, row, offset))
                                         : e8m0_value(word_from(after(band.start, band.offsets[row] + offset)) & 255);
  }
  return scales * (format == COLI_LAYOUT_SCALED_FP8 ? FP8_UNIT : format == COLI_LAYOUT_SCALED_FP4 ? FP4_UNIT : 1);
}

Octet row_codes(uint form, Band band, uint row, uint column) {
  uint format = format_of(form), offset = column / 8 * code_bits(form);
  if (is_float(form)) {
    uvec4 quad = quad_at(form, band, row, offset);
    if (format == COLI_LAYOUT_BF16) return Octet(bf16_values(quad.xy), bf16_values(quad.zw));
    if (format == COLI_LAYOUT_F16) return Octet(f16_values(quad.xy), f16_values(quad.zw));
    return Octet(uintBitsToFloat(quad), uintBitsToFloat(quad_at(form, band, row, offset + 16)));
  }
  if (code_bits(form) == 8) {
    uvec2 pair = pair_at(form, band, row, offset);
    if (format == COLI_LAYOUT_SCALED_FP8) return Octet(fp8_values(pair.x), fp8_values(pair.y));
    return Octet(byte_values(pair.x ^ 128 * EACH_BYTE, 128), byte_values(pair.y ^ 128 * EACH_BYTE, 128));
  }
  uint word = word_at(form, band, row, offset);
  if (format == COLI_LAYOUT_SCALED_FP4) return interleaved(fp4_values(word), fp4_values(word >> 4));
  return interleaved(nibble_values(word, 8), nibble_values(word >> 4, 8));
}

// `column` is a multiple of 8, within the matrix's columns rounded up to 16. Codes past the edge are finite.
Octet[4] codes_at(uint form, Band band, uint column) {
  Octet codes[4];
  if (form == COLI_LAYOUT_INT4) {
    uvec4 words = tile_line(form, band, column, 1 + column % 128 / 8);
    [[unroll]] for (uint row = 0; row < 4; row++)
      codes[row] = Octet(nibble_values(words[row], 7), nibble_values(words[row] >> 4, 7));
  } else if (form == COLI_LAYOUT_INT8) {
    uint line = 1 + column % 64 / 4;
    uvec4 low = tile_line(form, band, column, line), high = tile_line(form, band, column, line + 1);
    [[unroll]] for (uint row = 0; row < 4; row++)
      codes[row] = Octet(byte_values(low[row], 128), byte_values(high[row], 128));
  } else {
    bool may_end_in_nan = is_ragged(form) && (is_float(form) || format_of(form) == COLI_LAYOUT_SCALED_FP8);
    [[unroll]] for (uint row = 0; row < 4; row++) {
      codes[row] = row_codes(form, band, row, column);
      if (may_end_in_nan) codes[row] = first_of(codes[row], int(band.columns - column));
    }
  }
  return codes;
}

// For look-ups. Products read bands.
float weight_at(uint form, Matrix matrix, uint row, uint column) {
  Band band = band_at(form, matrix, row & ~3u);
  Octet codes;
  if (is_tiled(form)) {
    // Indexing the call itself makes glslang emit invalid SPIR-V.
    Octet rows[4] = codes_at(form, band, column & ~7u);
    codes = rows[row % 4];
  } else {
    codes = row_codes(form, band, row % 4, column & ~7u);
  }
  return (column % 8 < 4 ? codes.low : codes.high)[column % 4] * scales_at(form, band, column)[row % 4];
}

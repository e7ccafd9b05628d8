// Decodes the formats that runtime/storage/matrix.h draws, eight columns at a step. `form` is always a specialisation
// constant from coli_matrix_layout, so a pipeline keeps the code of one format.
#include "shaders/layout.h"
#include "shaders/memory.glsl"

layout(buffer_reference, std430, buffer_reference_align = 4) readonly buffer CodeWords { uint at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer CodeQuads { uvec4 at[]; };

struct Matrix {
  ColiAddress address;
  uint rows, columns, group;
};

// Eight consecutive columns of one row.
struct Octet {
  vec4 low, high;
};

const uint PANEL_ROWS = 16, LINE_QUADS = 4, TILE_QUADS = 17 * LINE_QUADS;

uint format_of(uint form) { return form & COLI_LAYOUT_FORMAT; }
bool is_ragged(uint form) { return (form & COLI_LAYOUT_RAGGED) != 0; }
bool is_tiled(uint form) { return form == COLI_LAYOUT_INT8 || form == COLI_LAYOUT_INT4; }
bool is_scaled(uint form) { return format_of(form) >= COLI_LAYOUT_SCALED_FP8; }
uint scale_bytes(uint form) { return (form & COLI_LAYOUT_POWERS) != 0 ? 1 : 4; }

// Of the row-major formats. It is also the bytes of an octet.
uint code_bits(uint form) {
  uint format = format_of(form);
  if (!is_scaled(form)) return format == COLI_LAYOUT_F32 ? 32 : 16;
  return format == COLI_LAYOUT_SCALED_FP4 || format == COLI_LAYOUT_SCALED_INT4 ? 4 : 8;
}

uvec4 bytes_of(uint word) { return uvec4(word) >> uvec4(0, 8, 16, 24) & 255; }
uvec4 nibbles_of(uint word) { return uvec4(word) >> uvec4(0, 4, 8, 12) & 15; }
vec4 less(uvec4 codes, int zero) { return vec4(ivec4(codes) - zero); }

Octet scaled(Octet codes, float scale) { return Octet(codes.low * scale, codes.high * scale); }

// Zero in place of the columns past the first `count`.
Octet first_of(Octet values, uint count) {
  return Octet(mix(vec4(0), values.low, lessThan(uvec4(0, 1, 2, 3), uvec4(count))),
               mix(vec4(0), values.high, lessThan(uvec4(4, 5, 6, 7), uvec4(count))));
}

// A row's word in a tile's head, and its words in the octet's lines: one for int4, and two for int8.
Octet tile_octet(uint form, uint head, uint codes, uint more_codes, uint column) {
  if (form == COLI_LAYOUT_INT4) {
    float multiplier = float(bitfieldExtract(int(head), int(column / 32 % 4 * 5), 5));
    Octet values = Octet(less(bytes_of(codes) & 15, 7), less(bytes_of(codes) >> 4, 7));
    return scaled(values, multiplier * uintBitsToFloat(head >> 20 << 19));
  }
  float scale = uintBitsToFloat(column % 64 < 32 ? head << 16 : head & 0xffff0000u);
  return scaled(Octet(less(bytes_of(codes), 128), less(bytes_of(more_codes), 128)), scale);
}

// A line has a word for each row, so one load serves four rows.
Octet[4] tile_block(uint form, Matrix matrix, uint row, uint column) {
  uint tile_columns = form == COLI_LAYOUT_INT4 ? 128 : 64, line_columns = tile_columns / 16;
  uint panel_bytes = ceil_div(matrix.columns, tile_columns) * TILE_QUADS * 16;
  CodeQuads panel = CodeQuads(at(matrix.address, min(row, matrix.rows - 1) / PANEL_ROWS, panel_bytes));
  uint head_at = column / tile_columns * TILE_QUADS + row % PANEL_ROWS / 4;
  uint codes_at = head_at + (1 + column % tile_columns / line_columns) * LINE_QUADS;
  uvec4 head = panel.at[head_at], codes = panel.at[codes_at], more_codes = uvec4(0);
  if (form == COLI_LAYOUT_INT8) more_codes = panel.at[codes_at + LINE_QUADS];
  Octet block[4];
  [[unroll]] for (uint i = 0; i < 4; i++) block[i] = tile_octet(form, head[i], codes[i], more_codes[i], column);
  return block;
}

// The bytes of a row, counted from the word in which it begins.
struct Line {
  CodeWords words;
  uint first, last;
};

// A ragged line's word may straddle two. None is read that has no byte of the line.
uint word_at(uint form, Line line, uint offset) {
  if (!is_ragged(form)) return line.words.at[offset / 4];
  uint from = line.first + offset, shift = from % 4 * 8;
  uint low = line.words.at[min(from, line.last) / 4], high = line.words.at[min(from + 3, line.last) / 4];
  return shift == 0 ? low : low >> shift | high << (32 - shift);
}

uvec4 quad_at(uint form, Line line, uint offset) {
  if (!is_ragged(form)) return CodeQuads(line.words).at[offset / 16];
  return uvec4(word_at(form, line, offset), word_at(form, line, offset + 4), word_at(form, line, offset + 8),
               word_at(form, line, offset + 12));
}

float group_scale(uint form, Line line, uint scales_offset, uint group) {
  if (scale_bytes(form) == 4) return uintBitsToFloat(word_at(form, line, scales_offset + 4 * group));
  uint from = line.first + scales_offset + group, power = bitfieldExtract(line.words.at[from / 4], int(from % 4 * 8), 8);
  return uintBitsToFloat(power == 0 ? 0x00400000u : power == 255 ? 0x7fc00000u : power << 23);
}

// Subnormal codes are converted as integers, since a device may flush subnormal floats.
vec4 fp8_values(uvec4 codes) {
  uvec4 size = codes & 127, bits = (size + (120 << 3)) << 20;
  bits = mix(bits, floatBitsToUint(vec4(size) / 512), lessThan(size, uvec4(8)));
  bits = mix(bits, uvec4(0x7fc00000u), equal(size, uvec4(127)));
  return uintBitsToFloat(bits | (codes & 128) << 24);
}

// Hexadecimal digit n of the constant is twice the size of code n.
vec4 fp4_values(uvec4 codes) {
  vec4 size = vec4(uvec4(0xc8643210u) >> 4 * (codes & 7) & 15) / 2;
  return uintBitsToFloat(floatBitsToUint(size) | (codes & 8) << 28);
}

vec4 bf16_values(uvec2 words) { return uintBitsToFloat(words.xxyy << uvec4(16, 0, 16, 0) & 0xffff0000u); }
vec4 f16_values(uvec2 words) { return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y)); }

Octet codes_at(uint form, Line line, uint offset) {
  uint format = format_of(form);
  if (!is_scaled(form)) {
    uvec4 quad = quad_at(form, line, offset);
    if (format == COLI_LAYOUT_BF16) return Octet(bf16_values(quad.xy), bf16_values(quad.zw));
    if (format == COLI_LAYOUT_F16) return Octet(f16_values(quad.xy), f16_values(quad.zw));
    return Octet(uintBitsToFloat(quad), uintBitsToFloat(quad_at(form, line, offset + 16)));
  }
  uint word = word_at(form, line, offset);
  if (code_bits(form) == 4) {
    uvec4 low = nibbles_of(word), high = nibbles_of(word >> 16);
    if (format == COLI_LAYOUT_SCALED_FP4) return Octet(fp4_values(low), fp4_values(high));
    return Octet(less(low, 8), less(high, 8));
  }
  uvec4 low = bytes_of(word), high = bytes_of(word_at(form, line, offset + 4));
  if (format == COLI_LAYOUT_SCALED_FP8) return Octet(fp8_values(low), fp8_values(high));
  return Octet(less(low ^ 128, 128), less(high ^ 128, 128));
}

Octet row_octet(uint form, Matrix matrix, uint row, uint column) {
  uint bits = code_bits(form), scales_offset = ceil_div(matrix.columns, 32) * 4 * bits;
  uint row_bytes = is_scaled(form) ? scales_offset + ceil_div(matrix.columns, matrix.group) * scale_bytes(form)
                                   : matrix.columns * (bits / 8);
  ColiAddress start = at(matrix.address, row, row_bytes);
  uint first = is_ragged(form) ? start.x % 4 : 0;
  Line line = Line(CodeWords(ColiAddress(start.x - first, start.y)), first, first + row_bytes - 1);
  Octet values = codes_at(form, line, column / 8 * bits);
  if (is_scaled(form)) values = scaled(values, group_scale(form, line, scales_offset, column / matrix.group));
  return is_ragged(form) ? first_of(values, matrix.columns - column) : values;
}

// Four rows from `row`, a multiple of 4, by eight columns from `column`, a multiple of 8 within the matrix.
// Rows past the edge are arbitrary, and columns past it finite.
Octet[4] block_at(uint form, Matrix matrix, uint row, uint column) {
  if (is_tiled(form)) return tile_block(form, matrix, row, column);
  Octet block[4];
  [[unroll]] for (uint i = 0; i < 4; i++) block[i] = row_octet(form, matrix, min(row + i, matrix.rows - 1), column);
  return block;
}

// For look-ups. Products read blocks.
float weight_at(uint form, Matrix matrix, uint row, uint column) {
  Octet values;
  if (is_tiled(form)) {
    values = tile_block(form, matrix, row & ~3u, column & ~7u)[row % 4];
  } else {
    values = row_octet(form, matrix, row, column & ~7u);
  }
  return (column % 8 < 4 ? values.low : values.high)[column % 4];
}

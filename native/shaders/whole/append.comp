#version 450
// Stores keys and values. Two float16 share a word, so a thread owns a word of the pages that the rows touch.
#include "shaders/whole/pages.glsl"

layout(push_constant) uniform Push { ColiAppendPush p; };

// To the nearest, ties to even, and held within range. packHalf2x16 may round either way.
uint to_half(float value) {
  uint bits = floatBitsToUint(value), negative = bits >> 16 & 0x8000, size = bits & 0x7fffffff;
  if (size > 0x7f800000) return 0x7e00;
  size = min(size, 0x477fe000);
  if (size < 113 << 23) return negative | uint(roundEven(uintBitsToFloat(size) * 16777216));
  return negative | (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
}

// Value i of the head's page that begins at `start`, if one of the rows has it.
bool given(uint start, uint kv_head, uint i, out float value) {
  bool is_key = i < PAGE * p.head_dim;
  uint row = start + (is_key ? i % PAGE : i / p.head_dim - PAGE) - p.position; // wraps before the first
  if (row >= p.rows) return false;
  Floats head = row_of(is_key ? p.keys : p.values, row * p.kv_heads + kv_head, p.head_dim);
  value = head.at[is_key ? i / PAGE : i % p.head_dim];
  return true;
}

void main() {
  uint words = PAGE * p.head_dim * (HALVES ? 1 : 2), word = item_number() % words, head = item_number() / words;
  uint kv_head = head % p.kv_heads, start = (p.position / PAGE + head / p.kv_heads) * PAGE;
  if (start >= p.position + p.rows) return;
  Words page = Words(head_page(p.cache, p.pages, p.kv_heads, p.head_dim, kv_head, start));
  float low, high;
  if (!HALVES) {
    if (given(start, kv_head, word, low)) page.at[word] = floatBitsToUint(low);
    return;
  }
  bool has_low = given(start, kv_head, 2 * word, low), has_high = given(start, kv_head, 2 * word + 1, high);
  if (!has_low && !has_high) return;
  uint old = page.at[word];
  page.at[word] = (has_low ? to_half(low) : old & 0xffff) | (has_high ? to_half(high) : old >> 16) << 16;
}

#version 450
// A workgroup takes a tile of queries that share a key head through one segment of the cache, and writes their parts.
// The grid is tiles by key heads by segments, so even one token spreads over a device. Segments are cut at absolute
// positions, so a query's parts don't depend on the queries beside it.
#include "shaders/whole/pages.glsl"

layout(push_constant) uniform Push { ColiAttendPush p; };

const uint QUERIES = COLI_TILE_QUERIES, SEGMENT = COLI_SEGMENT_TOKENS, SHARERS = THREADS / QUERIES;

shared float channels[THREADS * QUERIES]; // [channel][query]
shared float weights[SEGMENT * QUERIES];  // [slot][query]
shared float largests[THREADS], totals[THREADS]; // [sharer][query]

#define FOUR(values, at) vec4(values[at], values[(at) + 1], values[(at) + 2], values[(at) + 3])

// A thread loads this many values of the cache before it uses one, to hide their latency. At an edge it loads one
// again, whose factor is 0.
const uint STEP = 8;
#define ACCUMULATE(sums, factors, first, values)                                                                       \
  for (uint i = 0; i < STEP; i++) sums[0] = fma(FOUR(factors, ((first) + i) * QUERIES), vec4(values[i]), sums[0]);     \
  if (count > 4) {                                                                                                     \
    for (uint i = 0; i < STEP; i++)                                                                                    \
      sums[1] = fma(FOUR(factors, ((first) + i) * QUERIES + 4), vec4(values[i]), sums[1]);                             \
  }

// Queries are numbered by row, then by head within the group.
uint group, first_query, count;
uint row_of_query(uint n) { return (first_query + n) / group; }
uint head_of_query(uint n) { return row_of_query(n) * p.heads + gl_WorkGroupID.y * group + (first_query + n) % group; }
uint earliest_seen(uint position) { return max(position + 1, p.window) - p.window; }

ColiAddress page_at(uint position) {
  return head_page(p.cache, p.pages, p.kv_heads, p.head_dim, gl_WorkGroupID.y, position);
}

Floats part_of(uint n) { return row_of(p.parts, head_of_query(n) * p.segments + gl_WorkGroupID.z, 2 + p.head_dim); }

// Each query . the key at `position`.
mat2x4 products(uint position, bool wanted) {
  uint thread = gl_LocalInvocationID.x;
  ColiAddress page = page_at(position);
  mat2x4 sums = mat2x4(0);
  for (uint first = 0; first < p.head_dim; first += THREADS) {
    uint width = min(THREADS, p.head_dim - first);
    if (first > 0) barrier();
    for (uint n = 0; n < QUERIES; n++) {
      bool exists = n < count && thread < width;
      channels[thread * QUERIES + n] = exists ? row_of(p.queries, head_of_query(n), p.head_dim).at[first + thread] : 0;
    }
    barrier();
    for (uint done = 0; wanted && done < width; done += STEP) {
      float keys[STEP];
      for (uint i = 0; i < STEP; i++)
        keys[i] = cached(page, (first + min(done + i, width - 1)) * PAGE + position % PAGE);
      ACCUMULATE(sums, channels, done, keys)
    }
  }
  return sums;
}

float score(uint n, uint position, float product) {
  uint own = p.position + row_of_query(n), away = own - position;
  if (n >= count || position > own || away >= p.window) return LOWEST;
  float growth = p.log_floor > 0 && own + 1 > p.log_floor ? 1 + p.log_gain * log((own + 1) / p.log_floor) : 1;
  float result = product * (p.scale * growth), bias = 0;
  if (p.cap > 0) result = bounded_tanh(result / p.cap) * p.cap;
  if (!is_set(p.coefficients) || away >= p.extent) return result;
  Floats coefficients = row_of(p.coefficients, head_of_query(n), p.rank);
  for (uint i = 0; i < p.rank; i++) bias = fma(coefficients.at[i], row_of(p.profiles, i, p.extent).at[away], bias);
  return result + bias * growth;
}

// Turns scores into weights. SHARERS threads take each query.
void soften() {
  uint thread = gl_LocalInvocationID.x, n = thread % QUERIES;
  float largest = LOWEST, total = 0;
  for (uint i = 0; i < SEGMENT * QUERIES; i += THREADS) largest = max(largest, weights[i + thread]);
  largests[thread] = largest;
  barrier();
  for (uint i = 0; i < SHARERS; i++) largest = max(largest, largests[i * QUERIES + n]);
  for (uint i = 0; i < SEGMENT * QUERIES; i += THREADS) {
    float weight = weights[i + thread] == LOWEST ? 0 : exp(weights[i + thread] - largest);
    weights[i + thread] = weight;
    total += weight;
  }
  totals[thread] = total;
  barrier();
  if (thread >= count) return;
  for (uint i = 1; i < SHARERS; i++) total += totals[i * QUERIES + n];
  Floats part = part_of(n);
  part.at[0] = largest;
  part.at[1] = total;
}

void mix_channel(uint channel, uint start, uint end) {
  mat2x4 sums = mat2x4(0);
  for (uint first = start - start % STEP; first < end; first += STEP) {
    ColiAddress page = page_at(first);
    float values[STEP];
    for (uint i = 0; i < STEP; i++)
      values[i] = cached(page, (PAGE + clamp(first + i, start, end - 1) % PAGE) * p.head_dim + channel);
    ACCUMULATE(sums, weights, first % SEGMENT, values)
  }
  for (uint n = 0; n < QUERIES; n++) {
    Floats part = part_of(n);
    if (n < count) part.at[2 + channel] = sums[n / 4][n % 4];
  }
}

void main() {
  group = p.heads / p.kv_heads;
  first_query = gl_WorkGroupID.x * QUERIES;
  count = min(QUERIES, p.rows * group - first_query);
  uint thread = gl_LocalInvocationID.x, base = (p.first_segment + gl_WorkGroupID.z) * SEGMENT, position = base + thread;
  uint start = max(base, earliest_seen(p.position + row_of_query(0)));
  uint end = min(base + SEGMENT, p.position + row_of_query(count - 1) + 1);
  if (start >= end) return;

  mat2x4 sums = products(position, position >= start && position < end);
  for (uint n = 0; n < QUERIES; n++) weights[thread * QUERIES + n] = score(n, position, sums[n / 4][n % 4]);
  barrier();
  soften();
  for (uint channel = thread; channel < p.head_dim; channel += THREADS) mix_channel(channel, start, end);
}

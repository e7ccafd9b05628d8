// Twins of rotation and of grouped attention.
#include "runtime/vulkan/whole/recorder.h"
// The twins' declarations.
#include "kernels/attention/grouped.h"
#include "kernels/attention/rope.h"

extern const ColiShader coli_shader_whole_rope, coli_shader_whole_append, coli_shader_whole_attend,
    coli_shader_whole_merge;
extern __typeof__(coli_rope_table) coli_rope_table_portable;

// On the host: Vulkan promises nothing of a sine beyond pi, and these angles reach the position itself.
void coli_rope_table(ColiRun *run, float *table, int64_t dims, ColiRope rope) {
  ColiWhole *whole = coli_whole_of(run);
  if (dims == 0) return;
  float *room = coli_room_to_send(whole, coli_place_for(whole, table), run->rows * dims * (int64_t)sizeof *table);
  if (room) coli_rope_table_portable(run, room, dims, rope);
}

void coli_rope(ColiRun *run, float *x, const float *table, ColiRotation rotation) {
  ColiWhole *whole = coli_whole_of(run);
  if (rotation.dims == 0) return;
  ColiRopePush push = {.x = coli_writes(whole, x),
                       .table = coli_reads(whole, table),
                       .rows = run->rows,
                       .heads = rotation.heads,
                       .head_dim = rotation.head_dim,
                       .first = rotation.first,
                       .pairs = rotation.dims / 2,
                       .adjacent = rotation.adjacent,
                       .direction = rotation.inverse ? -1 : 1};
  coli_record_threads(whole, &coli_shader_whole_rope, 0, &push, sizeof push, run->rows * rotation.heads * push.pairs);
}

// A ring has room for this many tokens beside the window of the first, so a longer span goes through it in waves.
enum { RING_ROWS = COLI_UNDO_TOKENS + COLI_PAGE_TOKENS };
// Room for parts: enough to keep a large device busy. One row gets more if it needs it.
enum { PARTS_BYTES = 64 << 20, MOST_TILES = 65535 };

typedef struct {
  ColiWhole *whole;
  float *out;
  const float *q, *k, *v;
  const ColiState *cache;
  ColiHeads shape;
  ColiDistances distances; // with a positive window
} Attention;

// Consecutive rows of one span, with their place among the parts.
typedef struct {
  const ColiSpan *span;
  int64_t row, rows, position;
  int64_t first_segment, segments, parts_offset;
} Piece;

static Piece piece_of(const Attention *job, const ColiSpan *span, int64_t done, int64_t rows) {
  int64_t position = span->position + done;
  int64_t first = coli_max(0, position + 1 - job->distances.window) / COLI_SEGMENT_TOKENS;
  return (Piece){span, span->row + done, rows, position, first, (position + rows - 1) / COLI_SEGMENT_TOKENS + 1 - first,
                 0};
}

static int64_t row_parts_bytes(const Attention *job, int64_t segments) {
  return job->shape.heads * segments * (2 + job->shape.head_dim) * (int64_t)sizeof(float);
}

// It is sized once, for the longest context, so that memory doesn't run out in the middle of a conversation.
static bool make_room_for_parts(const Attention *job) {
  ColiWhole *whole = job->whole;
  int64_t seen = coli_min(whole->engine->context, job->distances.window + RING_ROWS);
  int64_t row = row_parts_bytes(job, coli_ceil_div(seen, COLI_SEGMENT_TOKENS) + 1);
  int64_t bytes = coli_max(row, coli_min(coli_size_mul(row, whole->engine->chunk), PARTS_BYTES));
  if (bytes <= whole->parts.bytes) return true;
  if (whole->parts.bytes > 0 && !coli_flush(whole)) return false;
  coli_gpu_free(whole->gpu, &whole->parts);
  whole->parts = (ColiGpuBuffer){0};
  return coli_gpu_allocate(whole->gpu, &whole->parts, COLI_GPU_LOCAL, bytes, "attention's sums", whole->run.error);
}

static ColiAddress from_row(ColiAddress rows, int64_t row, int64_t width) {
  return rows ? rows + (uint64_t)(row * width) * sizeof(float) : 0;
}

static void append(const Attention *job, const Piece *pieces, int count) {
  ColiWhole *whole = job->whole;
  bool halves = job->cache->format == COLI_F16;
  ColiAddress keys = coli_reads(whole, job->k), values = coli_reads(whole, job->v);
  int64_t width = job->shape.kv_heads * job->shape.head_dim;
  coli_uses_state(whole);
  for (const Piece *piece = pieces; piece < pieces + count; piece++) {
    ColiAppendPush push = {.cache = coli_region_address(coli_state_region(piece->span, job->cache)),
                           .keys = from_row(keys, piece->row, width),
                           .values = from_row(values, piece->row, width),
                           .position = piece->position,
                           .rows = piece->rows,
                           .kv_heads = job->shape.kv_heads,
                           .head_dim = job->shape.head_dim,
                           .pages = job->cache->entries};
    int64_t pages = coli_ceil_div(piece->position % COLI_PAGE_TOKENS + piece->rows, COLI_PAGE_TOKENS);
    coli_record_threads(whole, &coli_shader_whole_append, halves, &push, sizeof push,
                        pages * coli_entry_bytes(job->cache) / 4);
  }
}

static void attend(const Attention *job, const Piece *pieces, int count) {
  ColiWhole *whole = job->whole;
  const ColiHeads *shape = &job->shape;
  const ColiDistances *distances = &job->distances;
  const ColiShader *shader = &coli_shader_whole_attend;
  ColiAddress queries = coli_reads(whole, job->q), coefficients = coli_reads(whole, distances->coefficients),
              profiles = coli_reads(whole, distances->profiles);
  coli_uses_state(whole);
  coli_settle_uses(whole);
  for (const Piece *piece = pieces; piece < pieces + count; piece++) {
    ColiAttendPush push = {.parts = whole->parts.address + (uint64_t)piece->parts_offset,
                           .queries = from_row(queries, piece->row, shape->heads * shape->head_dim),
                           .cache = coli_region_address(coli_state_region(piece->span, job->cache)),
                           .coefficients = from_row(coefficients, piece->row, shape->heads * distances->rank),
                           .profiles = profiles,
                           .position = piece->position,
                           .rows = piece->rows,
                           .heads = shape->heads,
                           .kv_heads = shape->kv_heads,
                           .head_dim = shape->head_dim,
                           .pages = job->cache->entries,
                           .window = distances->window,
                           .first_segment = piece->first_segment,
                           .segments = piece->segments,
                           .rank = distances->rank,
                           .extent = distances->extent,
                           .scale = shape->scale,
                           .log_floor = distances->log_floor,
                           .log_gain = distances->log_gain,
                           .cap = distances->cap};
    coli_stream_dispatch(whole->stream,
                         &(ColiGpuProgram){shader->code, shader->bytes, {job->cache->format == COLI_F16}}, &push,
                         sizeof push, coli_ceil_div(piece->rows * (shape->heads / shape->kv_heads), COLI_TILE_QUERIES),
                         shape->kv_heads, piece->segments);
  }
}

static void merge(const Attention *job, const Piece *pieces, int count) {
  ColiWhole *whole = job->whole;
  ColiAddress out = coli_writes(whole, job->out), sinks = coli_reads(whole, job->distances.sinks);
  int64_t width = job->shape.heads * job->shape.head_dim;
  coli_uses_state(whole);
  for (const Piece *piece = pieces; piece < pieces + count; piece++) {
    ColiMergePush push = {.outputs = from_row(out, piece->row, width),
                          .parts = whole->parts.address + (uint64_t)piece->parts_offset,
                          .sinks = sinks,
                          .position = piece->position,
                          .rows = piece->rows,
                          .heads = job->shape.heads,
                          .head_dim = job->shape.head_dim,
                          .window = job->distances.window,
                          .first_segment = piece->first_segment,
                          .segments = piece->segments};
    coli_record_threads(whole, &coli_shader_whole_merge, 0, &push, sizeof push, piece->rows * width);
  }
}

// A wave takes the next rows of every span, as far as their parts fit. A decode step is one wave.
static int next_wave(const Attention *job, int64_t most_rows, int64_t *done, Piece *pieces) {
  const ColiRun *run = &job->whole->run;
  int count = 0;
  for (int64_t i = 0, used = 0; i < run->span_count; i++) {
    int64_t rows = coli_min(run->spans[i].rows - done[i], most_rows);
    if (rows == 0) continue;
    int64_t row_bytes = row_parts_bytes(job, piece_of(job, &run->spans[i], done[i], rows).segments);
    rows = coli_min(rows, (job->whole->parts.bytes - used) / row_bytes);
    if (rows == 0) break;
    pieces[count] = piece_of(job, &run->spans[i], done[i], rows);
    pieces[count++].parts_offset = used;
    used += rows * row_bytes;
    done[i] += rows;
  }
  return count;
}

static int64_t work_of(const Attention *job, const Piece *pieces, int count) {
  int64_t positions = 0;
  for (int i = 0; i < count; i++) positions += pieces[i].rows * pieces[i].segments * COLI_SEGMENT_TOKENS;
  return positions * job->shape.heads * 2 * job->shape.head_dim;
}

void coli_grouped_attention(ColiRun *run, float *out, const float *q, const float *k, const float *v,
                            const ColiState *cache, ColiHeads heads, ColiDistances distances) {
  int64_t most_rows = coli_min(distances.window > 0 ? RING_ROWS : run->rows,
                               MOST_TILES * COLI_TILE_QUERIES / (heads.heads / heads.kv_heads));
  if (distances.window <= 0 || distances.window > COLI_MAX_CONTEXT) distances.window = COLI_MAX_CONTEXT;
  Attention job = {coli_whole_of(run), out, q, k, v, cache, heads, distances};
  if (run->span_count == 0 || !make_room_for_parts(&job)) return;
  int64_t done[run->span_count];
  Piece pieces[run->span_count];
  memset(done, 0, sizeof done);
  for (int count; (count = next_wave(&job, most_rows, done, pieces)) > 0;) {
    coli_expect_work(job.whole, work_of(&job, pieces, count));
    append(&job, pieces, count);
    attend(&job, pieces, count);
    merge(&job, pieces, count);
  }
}

#include "runtime/vulkan/vram.h"

#include <stdlib.h>

#include "runtime/model/placement.h"

// Large enough that 4096 of them hold any device's memory, and small enough to fit memory that is in pieces.
enum { BLOCK_BYTES = 256 << 20 };
enum { STAGE_BYTES = 8 << 20 };

static int64_t bytes_of(const ColiResident *residents, int64_t count) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; i++) bytes += coli_vram_bytes(residents[i].source);
  return bytes;
}

// How many go into a block of `limit` bytes: at least `together`.
static int64_t block_count(const ColiResident *residents, int64_t count, int64_t together, int64_t limit) {
  int64_t taken = together, bytes = bytes_of(residents, together);
  while (taken < count && (bytes += bytes_of(residents + taken, together)) <= limit) taken += together;
  return taken;
}

int64_t coli_vram_allot(ColiVram *vram, const ColiResident *residents, int64_t count, int64_t together,
                        const char *purpose, ColiError *error) {
  int64_t done = 0;
  for (int64_t limit = BLOCK_BYTES; done < count;) {
    int64_t taken = block_count(residents + done, count - done, together, limit);
    int64_t bytes = bytes_of(residents + done, taken);
    ColiGpuBuffer *block = COLI_PUSH(&vram->blocks, error);
    ColiError refusal = {0};
    if (!block) break;
    if (coli_gpu_allocate(vram->gpu, block, COLI_GPU_LOCAL, bytes, purpose, &refusal)) {
      for (ColiAddress address = block->address; taken-- > 0; address += coli_vram_bytes(residents[done++].source)) {
        *residents[done].matrix = coli_source_matrix(residents[done].source, NULL);
        residents[done].matrix->address = address;
      }
      continue;
    }
    vram->blocks.count--;
    if (refusal.kind != COLI_ERROR_NOMEM || taken == together) {
      coli_fail(error, refusal.kind, "%s", refusal.message);
      break;
    }
    limit = bytes / 2;
  }
  return done;
}

// The disk fills one stage while the device empties the other.
typedef struct {
  ColiGpuBuffer buffer;
  ColiGpuStream *stream;
} Stage;

typedef struct {
  ColiVram *vram;
  const ColiLoader *loader;
  ColiError *error;
  Stage stages[2], *filling;
  int64_t used;
} Upload;

static void switch_stages(Upload *upload) {
  coli_stream_submit(upload->filling->stream);
  upload->filling = &upload->stages[upload->filling == upload->stages];
  upload->used = 0;
  coli_stream_wait(upload->filling->stream);
  coli_stream_begin(upload->filling->stream, upload->error);
}

static const ColiGpuBuffer *block_at(const ColiVram *vram, ColiAddress address) {
  const ColiGpuBuffer *block = vram->blocks.items;
  while (address - block->address >= (uint64_t)block->bytes) block++;
  return block;
}

// `first` begins a panel.
static void send_rows(Upload *upload, const ColiResident *resident, int64_t first, int64_t count) {
  ColiSource slice = *resident->source;
  slice.rows.first += first * slice.rows.step;
  slice.rows.count = slice.stored.rows = count;
  int64_t bytes = coli_source_bytes(&slice);
  if (upload->used + bytes > upload->filling->buffer.bytes) switch_stages(upload);
  if (!coli_ok(upload->error)) return;
  // Loading leaves a row's padding as it finds it.
  char *memory = memset(upload->filling->buffer.mapped + upload->used, 0, (size_t)bytes);
  if (!coli_source_load(upload->loader, &slice, memory, upload->error)) return;
  if (resident->sample && first == 0) *resident->sample = coli_weight_sample(memory, bytes);
  const ColiGpuBuffer *block = block_at(upload->vram, resident->matrix->address);
  int64_t offset = (int64_t)(resident->matrix->address - block->address) + coli_rows_bytes(resident->matrix, first);
  coli_stream_copy(upload->filling->stream, block, offset, &upload->filling->buffer, upload->used, bytes);
  upload->used += coli_round_up(bytes, COLI_GPU_ALIGNMENT);
}

static void send_all(Upload *upload, const ColiResident *residents, int64_t count) {
  coli_stream_begin(upload->filling->stream, upload->error);
  for (const ColiResident *resident = residents; resident < residents + count; resident++) {
    const ColiMatrix *matrix = resident->matrix;
    int64_t rows = upload->filling->buffer.bytes / coli_rows_bytes(matrix, COLI_PANEL_ROWS) * COLI_PANEL_ROWS;
    for (int64_t first = 0; first < matrix->rows && coli_ok(upload->error); first += rows)
      send_rows(upload, resident, first, coli_min(rows, matrix->rows - first));
  }
  coli_stream_submit(upload->filling->stream);
}

bool coli_vram_load(ColiVram *vram, const ColiLoader *loader, const ColiResident *residents, int64_t count,
                    ColiError *error) {
  if (count == 0) return coli_ok(error);
  int64_t bytes = coli_min(STAGE_BYTES, bytes_of(residents, count));
  for (int64_t i = 0; i < count; i++) bytes = coli_max(bytes, coli_rows_bytes(residents[i].matrix, COLI_PANEL_ROWS));
  Upload upload = {.vram = vram, .loader = loader, .error = error, .filling = upload.stages};
  for (Stage *stage = upload.stages; stage < upload.stages + 2 && coli_ok(error); stage++) {
    if (coli_gpu_allocate(vram->gpu, &stage->buffer, COLI_GPU_MAPPED, bytes, "loading weights", error))
      stage->stream = coli_stream_open(vram->gpu, error);
  }
  if (coli_ok(error)) send_all(&upload, residents, count);
  for (Stage *stage = upload.stages; stage < upload.stages + 2; stage++) {
    if (stage->stream) coli_stream_wait(stage->stream);
    coli_stream_close(stage->stream);
    coli_gpu_free(vram->gpu, &stage->buffer);
  }
  return coli_ok(error);
}

void coli_vram_free(ColiVram *vram) {
  for (int64_t i = 0; i < vram->blocks.count; i++) coli_gpu_free(vram->gpu, &vram->blocks.items[i]);
  free(vram->blocks.items);
}

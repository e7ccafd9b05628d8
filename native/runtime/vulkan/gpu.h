// A Vulkan device as the rest of the runtime sees it: memory with addresses, and streams of compute commands.
// One thread at a time uses it. Once it is lost, every submission fails with that cause.
#pragma once

#include "runtime/base/memory.h"

typedef struct ColiGpu ColiGpu;
typedef uint64_t ColiAddress; // on a device; 0 is none

// Of what is cut from a buffer.
enum { COLI_GPU_ALIGNMENT = 256 };

typedef struct {
  uint32_t workgroups[3]; // of one dispatch
  int64_t buffer_bytes;
  int64_t submission_work; // multiply-adds
} ColiGpuLimits;

const ColiGpuLimits *coli_gpu_limits(const ColiGpu *gpu);
// "GPU 0 (its name)", for messages.
const char *coli_gpu_label(const ColiGpu *gpu);
// Fails once it has been lost.
bool coli_gpu_is_sound(ColiGpu *gpu, ColiError *error);

typedef enum {
  COLI_GPU_LOCAL,  // VRAM
  COLI_GPU_MAPPED, // RAM that both sides use, with no flush. Shaders reach it over the bus, so they should do so once.
} ColiGpuMemory;

typedef struct {
  ColiAddress address;
  char *mapped; // NULL for local memory
  int64_t bytes;
  struct VkBuffer_T *handle;
  struct VkDeviceMemory_T *memory;
} ColiGpuBuffer;

// Its contents are undefined. Lack of memory is COLI_ERROR_NOMEM, names `purpose`, and leaves the device usable.
bool coli_gpu_allocate(ColiGpu *gpu, ColiGpuBuffer *buffer, ColiGpuMemory memory, int64_t bytes, const char *purpose,
                       ColiError *error);
// No running command may use it. A zeroed buffer is left alone.
void coli_gpu_free(ColiGpu *gpu, ColiGpuBuffer *buffer);
// These wait for the copy, of any size, and need no stream.
bool coli_gpu_upload(ColiGpu *gpu, const ColiGpuBuffer *to, int64_t offset, const void *from, int64_t bytes,
                     ColiError *error);
bool coli_gpu_download(ColiGpu *gpu, void *to, const ColiGpuBuffer *from, int64_t offset, int64_t bytes,
                       ColiError *error);

enum { COLI_GPU_PUSH_BYTES = 128, COLI_GPU_CONSTANTS = 8 };

// A shader with its specialisation constants: constants[i] is constant_id i. Its pipeline is made at first use.
typedef struct {
  const uint32_t *code; // SPIR-V, which stays at this address
  size_t bytes;
  uint32_t constants[COLI_GPU_CONSTANTS];
} ColiGpuProgram;

// Commands are recorded between `begin` and `submit`; then `wait` comes before the next `begin`. They see all that the
// host and earlier submissions wrote, and after `wait` the host sees what they wrote to mapped memory.
// A failure sets the error that `begin` took, and the calls up to `wait` then do nothing.
typedef struct ColiGpuStream ColiGpuStream;

ColiGpuStream *coli_stream_open(ColiGpu *gpu, ColiError *error);
// Before its device. It may be NULL.
void coli_stream_close(ColiGpuStream *stream);
void coli_stream_begin(ColiGpuStream *stream, ColiError *error);
// More workgroups than the device's limit is an error, and none is nothing.
void coli_stream_dispatch(ColiGpuStream *stream, const ColiGpuProgram *program, const void *push, size_t push_bytes,
                          int64_t x, int64_t y, int64_t z);
void coli_stream_copy(ColiGpuStream *stream, const ColiGpuBuffer *to, int64_t to_offset, const ColiGpuBuffer *from,
                      int64_t from_offset, int64_t bytes);
// `offset` and `bytes` are multiples of 4.
void coli_stream_zero(ColiGpuStream *stream, const ColiGpuBuffer *buffer, int64_t offset, int64_t bytes);
// Later commands start once the earlier ones have ended. Without one, they may all run at once.
void coli_stream_barrier(ColiGpuStream *stream);
void coli_stream_submit(ColiGpuStream *stream);
// Whether the error is still clear.
bool coli_stream_wait(ColiGpuStream *stream);

enum { COLI_GPU_LAPS = 511 };

// Times the commands that follow by the device's clock, if it has one. A lap ends once the commands before it have.
void coli_stream_start_laps(ColiGpuStream *stream);
// Whether the lap is timed.
bool coli_stream_lap(ColiGpuStream *stream);
// After a `wait` that succeeded: how many laps there were, and their lengths in the device's own unit.
int coli_stream_laps(ColiGpuStream *stream, uint64_t ticks[COLI_GPU_LAPS]);

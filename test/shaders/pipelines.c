// Compiles the matrix shaders for every format, and runs nothing. The linker puts these two
// functions in the stream's place, so a driver with no hardware will do.
#include "runtime/vulkan/gpu_state.h"
#include "runtime/vulkan/products.h"

static ColiGpu *gpu;
static ColiError error;

void __wrap_coli_stream_barrier(ColiGpuStream *stream) { (void)stream; }

void __wrap_coli_stream_dispatch(ColiGpuStream *stream, const ColiGpuProgram *program, const void *push,
                                 size_t push_bytes, int64_t x, int64_t y, int64_t z) {
  (void)stream, (void)push, (void)push_bytes, (void)x, (void)y, (void)z;
  coli_gpu_pipeline(gpu, program, &error);
}

// Ragged rows and full jobs need the most of a device.
static void compile_format(ColiFormat format) {
  ColiMatrix matrix = {
      .format = format, .rows = 2049, .columns = 2049, .group = 32, .scale_bytes = format == COLI_SCALED_FP4 ? 1 : 4};
  ColiGatedProduct product = {.gate = &matrix, .up = &matrix, .down = &matrix};
  coli_record_gated(NULL, &product, COLI_NARROW_TOKENS, NULL);
  coli_record_gated(NULL, &product, COLI_WIDE_TOKENS, NULL);
}

int main(void) {
  ColiAdapters adapters;
  if (coli_adapters_open(&adapters, &error)) gpu = coli_gpu_open(&adapters, adapters.items, &error);
  for (ColiFormat format = COLI_F32; gpu && format <= COLI_SCALED_INT4; format++) compile_format(format);
  coli_gpu_close(gpu);
  coli_adapters_close(&adapters);
  if (!coli_ok(&error)) fprintf(stderr, "%s\n", error.message);
  return !coli_ok(&error);
}

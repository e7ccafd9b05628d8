// Preloaded into llama.cpp's process, it does what --no-repack does, for which the binding has no option: the CPU
// offers no extra buffer types, so the weights stay in the mapped file instead of being rearranged into memory.
#include <dlfcn.h>
#include <string.h>

typedef void *Lookup(void *backend, const char *name);

void *ggml_backend_reg_get_proc_address(void *backend, const char *name) {
  if (strcmp(name, "ggml_backend_dev_get_extra_bufts") == 0) return NULL;
  Lookup *original = (Lookup *)dlsym(dlopen("libggml-base.so", RTLD_LAZY | RTLD_NOLOAD), __func__);
  return original(backend, name);
}

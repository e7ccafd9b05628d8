#include "runtime/cluster/offer.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/cluster/link.h"
#include "runtime/cluster/pulse.h"

// The engine's own fingerprint needs the dense weights in memory, which only rank 0 has. This one takes the config,
// every tensor's name, type and shape, and the start of evenly spaced tensors: all of a model of some megabytes.
enum { SAMPLED_TENSORS = 2048, SAMPLED_BYTES = 32 << 20, BLOCK_BYTES = 1 << 16 };

static uint64_t mix_start(uint64_t hash, const ColiTensor *tensor, int64_t most, ColiError *error) {
  char block[BLOCK_BYTES];
  for (int64_t at = 0, end = coli_min(tensor->bytes, most); at < end; at += BLOCK_BYTES) {
    int64_t bytes = coli_min(end - at, BLOCK_BYTES);
    if (!coli_file_read(tensor->file, block, tensor->offset + at, bytes, error)) break;
    hash = coli_hash(hash, block, bytes);
  }
  return hash;
}

static uint64_t fingerprint(const ColiEngine *engine, ColiError *error) {
  uint64_t hash = coli_hash(0, engine->model, (int64_t)engine->family->config_bytes);
  int64_t count = engine->catalog.tensors.count, stride = coli_ceil_div(count, SAMPLED_TENSORS);
  for (int64_t i = 0; i < count && coli_ok(error); i++) {
    const ColiTensor *tensor = &engine->catalog.tensors.items[i];
    hash = coli_hash(hash, tensor->name, (int64_t)strlen(tensor->name));
    hash = coli_hash(hash, tensor->dtype, (int64_t)strlen(tensor->dtype));
    hash = coli_hash(hash, tensor->shape.dims, tensor->shape.rank * (int64_t)sizeof *tensor->shape.dims);
    if (i % stride == 0) hash = mix_start(hash, tensor, SAMPLED_BYTES / coli_ceil_div(count, stride), error);
  }
  return hash;
}

// The launcher's shard of derived tensors lies on rank 0's machine alone, and no rank can bind the model without it.
static void send_derived(const char *path, ColiError *error) {
  ColiFile *file = path ? coli_file_open(path, error) : NULL;
  char *data = file ? coli_allocate(file->size, 1, error) : NULL;
  int64_t bytes = data && coli_file_read(file, data, 0, file->size, error) ? file->size : 0;
  for (int rank = 1; rank < coli_link.count; rank++) {
    coli_link_send(rank, &bytes, sizeof bytes);
    coli_link_send(rank, data, bytes);
  }
  free(data);
  coli_file_close(file);
}

static char *write_temporary(const char *data, int64_t bytes, ColiError *error) {
  const char *folder = getenv("TMPDIR");
  char *path = coli_format(error, "%s/coli-derived-XXXXXX", folder && *folder ? folder : "/tmp");
  if (!path) return NULL;
  int descriptor = mkstemp(path);
  FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
  bool written = file && fwrite(data, 1, (size_t)bytes, file) == (size_t)bytes;
  if (!file || fclose(file) != 0 || !written)
    coli_fail(error, COLI_ERROR_IO, "Can't write %s: %s. Name another folder in TMPDIR.", path, strerror(errno));
  return path;
}

// Answers the path of a temporary copy, or NULL.
static char *receive_derived(ColiError *error) {
  int64_t bytes;
  coli_link_receive(0, &bytes, sizeof bytes);
  if (bytes == 0) return NULL;
  char *data = coli_allocate(bytes, 1, error);
  if (!data) coli_pulse_lose(coli_link.rank, "ran out of memory");
  coli_link_receive(0, data, bytes);
  char *path = write_temporary(data, bytes, error);
  free(data);
  return path;
}

static int64_t share_of_cores(void) {
  const ColiMember *self = &coli_link.members[coli_link.rank];
  int64_t neighbours = 0;
  for (int rank = 0; rank < coli_link.count; rank++) neighbours += !strcmp(coli_link.members[rank].host, self->host);
  return coli_max(1, self->cores / neighbours);
}

static bool take_own(int64_t *value, const ColiByRank *given, const char *flag, ColiError *error) {
  if (given->count == coli_link.count) *value = given->items[coli_link.rank];
  return given->count == 0 || given->count == coli_link.count ||
         coli_fail(error, COLI_ERROR_UNSUPPORTED, "%s is given for %d ranks, but there are %d. Give it once for each.",
                   flag, given->count, coli_link.count);
}

bool coli_offer_take_own(ColiOptions *options, ColiError *error) {
  if (!options->threads) options->threads = share_of_cores();
  return take_own(&options->store.cap, &options->ranks.caps, "--rank-cap", error) &&
         take_own(&options->threads, &options->ranks.threads, "--rank-threads", error);
}

ColiEngine *coli_offer_prepare(ColiOffer *offer, ColiOptions *options) {
  ColiError *error = &offer->error;
  char *copy = NULL;
  if (coli_link.rank == 0) {
    send_derived(options->derived, error);
  } else {
    options->derived = copy = receive_derived(error);
  }
  coli_offer_take_own(options, error);
  if (options->backend != COLI_BACKEND_CPU)
    coli_fail(error, COLI_ERROR_UNSUPPORTED, "Ranks compute on the CPU only. Leave out --backend or --ranks.");
  ColiEngine *engine = coli_ok(error) ? coli_engine_inspect(&coli_family, options, error) : NULL;
  if (copy) {
    unlink(copy); // the engine has it open
    free(copy);
    options->derived = NULL;
  }
  if (!engine) return NULL;
  if (engine->experts.layers.count == 0)
    coli_fail(error, COLI_ERROR_UNSUPPORTED,
              "Ranks share a model's experts, and this one has none. Leave out --ranks.");
  offer->fingerprint = fingerprint(engine, error);
  offer->quant = options->quant;
  offer->exact = options->exact;
  offer->head = engine->binder.head.width > 0;
  snprintf(offer->isa, sizeof offer->isa, "%s", coli_isa_name(engine->isa));
  offer->threads = options->threads;
  offer->cap = options->store.cap;
  if (coli_ok(error)) return engine;
  coli_engine_close(engine);
  return NULL;
}

bool coli_fail_for_rank(ColiError *error, int rank, const ColiError *cause) {
  return coli_fail(error, (ColiErrorKind)cause->kind, "Rank %d on %s: %s", rank, coli_link.members[rank].host,
                   cause->message);
}

bool coli_offer_judge(const ColiOffer *own, const ColiOffer *other, int rank, ColiError *error) {
  const char *host = coli_link.members[rank].host;
  if (!coli_ok(&other->error)) return coli_fail_for_rank(error, rank, &other->error);
  if (other->fingerprint != own->fingerprint) {
    return coli_fail(error, COLI_ERROR_FORMAT,
                     "Rank %d on %s has a different model: its fingerprint is %016llx, and rank 0's is %016llx. Copy "
                     "the same checkpoint to every host.",
                     rank, host, (unsigned long long)other->fingerprint, (unsigned long long)own->fingerprint);
  }
  const char *flag = other->quant != own->quant   ? "--quant"
                     : other->exact != own->exact ? "--exact"
                     : other->head != own->head   ? "--mtp"
                                                  : NULL;
  if (flag) {
    return coli_fail(error, COLI_ERROR_UNSUPPORTED, "Rank %d on %s differs from rank 0 in %s. Give all ranks the same.",
                     rank, host, flag);
  }
  return strcmp(other->isa, own->isa) == 0 ||
         coli_fail(error, COLI_ERROR_UNSUPPORTED,
                   "Rank %d on %s computes with %s, and rank 0 with %s, so their sums would differ. Set COLI_ISA to an "
                   "instruction set that all hosts have.",
                   rank, host, other->isa, own->isa);
}

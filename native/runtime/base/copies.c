#include "runtime/base/copies.h"

#include "runtime/base/handle.h"
#include "runtime/base/memory.h"

bool coli_file_add_copy(ColiFile *file, ColiFile *copy, ColiDrive *drive, ColiError *error) {
  if (!file->copies && !(file->copies = coli_allocate(COLI_MAX_DRIVES, sizeof(ColiCopy), error))) return false;
  ColiCopy *added = &file->copies[file->copy_count++];
  added->file = copy;
  added->drive = drive;
  added->version = coli_handle_version(copy->buffered);
  return true;
}

// Bit i stands for copy i.
typedef uint32_t Set;
_Static_assert(COLI_MAX_DRIVES <= 32, "a Set has a bit for each drive");

// Of those not tried: the sound ones with a share, else the sound ones, else those that failed an earlier read.
static Set candidates(const ColiFile *file, Set untried) {
  Set sound = 0, sharing = 0;
  for (int i = 0; i < file->copy_count; i++) {
    if (!(untried >> i & 1) || file->copies[i].failed) continue;
    sound |= (Set)1 << i;
    if (file->copies[i].drive->weight > 0) sharing |= (Set)1 << i;
  }
  return sharing ? sharing : sound ? sound : untried;
}

// Each file deals its own bytes by weight, so that a partial mirror owes nothing for the shards that it lacks. While
// measured drives are busy, their queues say more than their speeds at start-up did. Two threads may choose from the
// same counts, and later choices make up for it.
static int choose(const ColiFile *file, Set among, int64_t bytes) {
  bool by_queue = false;
  for (int i = 0; i < file->copy_count; i++)
    by_queue |= (among >> i & 1) && file->copies[i].drive->measured && file->copies[i].drive->outstanding > 0;
  int best = -1;
  double earliest = 0;
  for (int i = 0; i < file->copy_count; i++) {
    const ColiCopy *copy = &file->copies[i];
    if (!(among >> i & 1)) continue;
    double load = (double)((by_queue ? copy->drive->outstanding : copy->dealt) + bytes);
    double end = copy->drive->weight > 0 ? load / copy->drive->weight : load;
    if (best < 0 || end < earliest) best = i, earliest = end;
  }
  if (!by_queue) file->copies[best].dealt += bytes;
  return best;
}

static ColiRead read_copy(const ColiFile *file, const ColiCopy *copy, void *into, int64_t offset, int64_t bytes,
                          bool direct, ColiError *error) {
  copy->drive->outstanding += bytes;
  ColiRead read = coli_file_read_own(copy->file, into, offset, bytes, direct, error);
  copy->drive->outstanding -= bytes;
  // A mirror that someone writes over reads without an error, but is no longer what was checked.
  if (read && copy->file != file && coli_handle_version(copy->file->buffered) != copy->version) {
    coli_fail(error, COLI_ERROR_IO, "%s was changed or removed.", copy->file->path);
    return COLI_READ_FAILED;
  }
  if (read) copy->drive->bytes_read += bytes;
  return read;
}

// A drive that goes away takes all its shards along, so only its first failure is told.
static void set_aside(ColiCopy *copy, const ColiError *cause) {
  if (atomic_exchange(&copy->failed, true) || copy->drive->failed_copies++ > 0) return;
  fprintf(stderr, "Warning: falling back from %s to other copies of the shards that fail there. %s\n",
          copy->drive->folder, cause->message);
}

ColiRead coli_copies_read(const ColiFile *file, void *into, int64_t offset, int64_t bytes, bool direct,
                          ColiError *error) {
  if (file->copy_count == 1) return read_copy(file, file->copies, into, offset, bytes, direct, error);
  ColiError causes[2]; // the file's own, and a mirror's
  for (Set untried = (Set)-1 >> (32 - file->copy_count); untried;) {
    int chosen = choose(file, candidates(file, untried), bytes);
    ColiError *cause = &causes[chosen > 0];
    atomic_init(&cause->kind, COLI_OK);
    ColiRead read = read_copy(file, &file->copies[chosen], into, offset, bytes, direct, cause);
    if (read) return read;
    untried &= ~((Set)1 << chosen);
    if (untried) set_aside(&file->copies[chosen], cause);
  }
  coli_fail(error, COLI_ERROR_IO, "%.900s Its mirrors failed too: %.900s", causes[0].message, causes[1].message);
  return COLI_READ_FAILED;
}

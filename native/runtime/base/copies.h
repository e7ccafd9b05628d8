// A file may have copies on other drives. Then each read of it goes to one of them, and to the next if that one fails.
#pragma once

#include "runtime/base/os.h"

// A folder that reads are counted and balanced by.
typedef struct {
  const char *folder;
  double weight; // its share of the reads, against the others'; with 0, it is only fallen back on
  bool measured; // the weight is in bytes a second, and a read may go wherever it will end first
  _Atomic int64_t outstanding, bytes_read;
  _Atomic int64_t failed_copies;
} ColiDrive;

struct ColiCopy {
  ColiFile *file;
  ColiDrive *drive;
  uint64_t version;      // as it was when it was checked
  _Atomic int64_t dealt; // bytes that it got by weight
  atomic_bool failed;
};

// Before threads share the file. Its first copy is itself. It closes the others, which the caller has checked.
bool coli_file_add_copy(ColiFile *file, ColiFile *copy, ColiDrive *drive, ColiError *error);

// Reads from `file` alone, whatever copies it has.
ColiRead coli_file_read_own(const ColiFile *file, void *into, int64_t offset, int64_t bytes, bool direct,
                            ColiError *error);
// Takes no lock and allocates nothing. It fails only when every copy has.
ColiRead coli_copies_read(const ColiFile *file, void *into, int64_t offset, int64_t bytes, bool direct,
                          ColiError *error);

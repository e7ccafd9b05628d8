// The folders that a model is read from: its own, those that hold more of its shards, and mirrors of any of them.
#pragma once

#include "runtime/base/copies.h"

typedef struct {
  const char *dirs[COLI_MAX_DRIVES], *mirrors[COLI_MAX_DRIVES];
  double weights[COLI_MAX_DRIVES]; // one for the model's folder and `dirs`, then one for each mirror; or none
  int dir_count, mirror_count, weight_count;
} ColiDriveOptions;

typedef struct {
  ColiDrive items[COLI_MAX_DRIVES]; // the model's folder, its other folders, then the mirrors
  int count, first_mirror;
} ColiDrives;

// The folders' names stay the caller's.
bool coli_drives_init(ColiDrives *drives, const char *folder, const ColiDriveOptions *options, ColiError *error);

// " drive_bytes=7,5 drive_weights=3,1 drive_failures=0,0", or nothing for a model in one folder.
typedef struct {
  char text[64 + 72 * COLI_MAX_DRIVES];
} ColiDrivesText;
ColiDrivesText coli_drives_text(const ColiDrives *drives);

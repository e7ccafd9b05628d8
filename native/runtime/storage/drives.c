#include "runtime/storage/drives.h"

static void add(ColiDrives *drives, const char *folder, const ColiDriveOptions *options, int weight) {
  ColiDrive *drive = &drives->items[drives->count++];
  drive->folder = folder;
  drive->weight = options->weights[weight];
  drive->measured = options->weight_count == 0;
}

bool coli_drives_init(ColiDrives *drives, const char *folder, const ColiDriveOptions *options, ColiError *error) {
  add(drives, folder, options, 0);
  for (int i = 0; i < options->dir_count; i++) add(drives, options->dirs[i], options, 0);
  drives->first_mirror = drives->count;
  for (int i = 0; i < options->mirror_count; i++) add(drives, options->mirrors[i], options, 1 + i);
  return options->weight_count == 0 || options->weight_count == 1 + options->mirror_count ||
         coli_fail(error, COLI_ERROR_UNSUPPORTED, "Give one --weight for the model and one for each --mirror.");
}

ColiDrivesText coli_drives_text(const ColiDrives *drives) {
  static const char *const keys[] = {" drive_bytes=", " drive_weights=", " drive_failures="};
  ColiDrivesText result = {""};
  size_t length = 0;
  for (int key = 0; drives->count > 1 && key < COLI_COUNT(keys); key++) {
    for (int i = 0; i < drives->count; i++) {
      const ColiDrive *drive = &drives->items[i];
      double values[] = {(double)drive->bytes_read, drive->weight, (double)drive->failed_copies};
      length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%.15g", i ? "," : keys[key],
                                 values[key]);
    }
  }
  return result;
}

#pragma once

#include "runtime/base/error.h"

// Prints the rate at which threads read a file's blocks at random, past the page cache if its file system allows.
// It is the limit on streaming. False if `words`, those after the command's name, are not its flags.
bool coli_disk_command(char **words, ColiError *error);

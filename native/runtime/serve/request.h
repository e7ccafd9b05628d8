#pragma once

#include "runtime/serve/codec.h"
#include "runtime/serve/generator.h"

// Reads the sampling options and keys of a SUBMIT header. Answers NULL, or the field at fault.
const char *coli_request_parse(const ColiFrame *frame, ColiRequest *request);

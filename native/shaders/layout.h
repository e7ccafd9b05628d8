// A layout is all that a shader needs to know of a matrix when it is compiled: its ColiFormat, and these flags.
#pragma once

#define COLI_LAYOUT_FORMAT 15
#define COLI_LAYOUT_POWERS 16 // a scale is one byte
#define COLI_LAYOUT_RAGGED 32 // rows may begin at any byte, and end within a step

// The columns that a thread takes at once. They share a scale.
#define COLI_LAYOUT_STEP 16

// ColiFormat, which GLSL cannot read.
#define COLI_LAYOUT_F32 0
#define COLI_LAYOUT_F16 1
#define COLI_LAYOUT_BF16 2
#define COLI_LAYOUT_INT8 3
#define COLI_LAYOUT_INT4 4
#define COLI_LAYOUT_SCALED_FP8 5
#define COLI_LAYOUT_SCALED_FP4 6
#define COLI_LAYOUT_SCALED_INT8 7
#define COLI_LAYOUT_SCALED_INT4 8

// A block and a kernel of a project's own. Halving and then doubling changes no bit, so a copied oracle case still holds.
import { put, replace } from "./workspace.ts";

const BLOCK = `import { defineBlock, kernel, z } from "coli";
import { add } from "coli/blocks/elementwise";
import { sublayerRole } from "coli/blocks/roles";

const shrinkKernel = kernel("coli_shrink", "own/shrink.h", { x: "floats", width: "int", by: "float" });

export const roundTrip = defineBlock({
  name: "roundTrip",
  role: sublayerRole,
  options: { by: z.number().positive(), sublayer: sublayerRole.option },
  build(b, { by, sublayer }, { out, x }) {
    sublayer.build(b, { out, x });
    b.call(shrinkKernel, { x: out, width: out.width, by });
    add(b, out, out);
  },
});
`;

const HEADER = `#pragma once

#include "runtime/model/run.h"

void coli_shrink(ColiRun *run, float *x, int64_t width, float by) COLI_KERNEL(coli_shrink);
`;

const KERNEL = `#include "kernels/own/shrink.h"

void coli_shrink(ColiRun *run, float *x, int64_t width, float by) {
  for (int64_t i = 0; i < run->rows * width; i++) x[i] /= by;
}
`;

const CASES = `#include "kernels/own/shrink.h"

#include "cases/cases.h"

COLI_CASES(coli_shrink, 0, (rows, width), COLI_WIDTHS()) { COLI_CALL(run, case_outputs(s.rows * s.width), s.width, 3); }
`;

/** For a family that was copied from llama. */
export function useOwnBlock(root: string, id: string): void {
  put(root, "codegen/blocks/round-trip.ts", BLOCK);
  put(root, "native/kernels/own/shrink.h", HEADER);
  put(root, "native/kernels/own/shrink.c", KERNEL);
  put(root, "native/kernels/own/shrink.cases.c", CASES);
  replace(root, `families/${id}.ts`, /^/, 'import { roundTrip } from "../codegen/blocks/round-trip.js";\n');
  replace(root, `families/${id}.ts`, /gatedMlp\(\{.*\}\)/, "roundTrip({ by: 2, sublayer: $& })");
}

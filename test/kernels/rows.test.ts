// A rule for this repository's own kernels. Elsewhere, a block and its kernel are enough.
import { expect, test } from "vitest";
import { filesUnder } from "../../codegen/tree.ts";
import { ROOT } from "../support/commands.ts";
import { read } from "../support/workspace.ts";

function namesUnder(folder: string, pattern: RegExp) {
  return filesUnder(ROOT, folder).flatMap((path) => [...read(ROOT, path).matchAll(pattern)].map(([, name]) => name));
}

test("every kernel that a block calls has rows in the kernel table", () => {
  const called = namesUnder("codegen/blocks", /\bkernel\(\s*"(\w+)"/g);
  const listed = namesUnder("native/kernels", /^COLI_CASES\(\s*(\w+)/gm);
  expect(called).toContain("coli_linear");
  // That one only copies rows out, for a diagnosis.
  expect(called.filter((name) => !listed.includes(name))).toEqual(["coli_trace"]);
});

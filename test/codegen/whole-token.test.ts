import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { kernelsWithoutTwin, TWINS } from "../../codegen/emit/whole-token.ts";
import type { Action, Argument, Member, StepOver, Term } from "../../codegen/model.ts";
import { filesUnder } from "../../codegen/tree.ts";
import { ROOT } from "../support/commands.ts";

const call = (kernel: string, ...args: Argument[]): Action => ({ kind: "call", kernel, header: "a.h", args });
const given = (type: Member["type"]): Argument => ({
  kind: "struct",
  type: "ColiScoring",
  fields: [["field", { kind: "member", member: { scope: "layer", name: "a", type } }]],
});
const lacking = (...forward: StepOver<Action>[]) => kernelsWithoutTwin({ forward });

it("lists exactly the kernels that are defined once more for Vulkan", () => {
  const textsUnder = (folder: string) => filesUnder(ROOT, folder).map((path) => readFileSync(join(ROOT, path), "utf8"));
  const kernels = textsUnder("native/kernels").join("\n");
  const defined = textsUnder("native/runtime/vulkan/whole").flatMap((text) =>
    [...text.matchAll(/^void (\w+)\(ColiRun \*run/gm)].map(([, name]) => name),
  );
  expect(defined.filter((name) => kernels.includes(`COLI_KERNEL(${name})`)).sort()).toEqual([...TWINS].sort());
});

it("finds a kernel without a twin in any branch, a draft head's included", () => {
  expect(lacking(call("coli_embed"), call("coli_trace"), { kind: "note", text: "" })).toEqual([]);
  const body = [call("coli_add"), call("own_kernel"), call("own_kernel")];
  const layers = { kind: "layers", count: {} as Term, body } as const;
  expect(lacking({ kind: "branch", drafts: true, condition: {} as Term, yes: [layers], no: [] })).toEqual([
    "own_kernel",
  ]);
});

it("counts a call that reads what only the host has", () => {
  expect(lacking(call("coli_route_scored", given("vector")))).toEqual([]);
  expect(lacking(call("coli_route_scored", given("integers")))).toEqual(["coli_route_scored"]);
});

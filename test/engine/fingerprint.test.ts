// conformance.test.ts refuses a snapshot of other weights. These models differ in nothing that is held as a float.
import { expect, it } from "vitest";
import type { Tensor } from "../support/checkpoints.ts";
import { scratchFolder } from "../support/commands.ts";
import { randomIds, serve } from "../support/engines.ts";
import { floatModel, holding, tensorsOf } from "./encoded.ts";

const scratch = scratchFolder();

it.for([
  ["an integer tensor", "deepseek-v4/plain", /tid2eid/],
  ["a table on disk", "deepseek-v41/engram", /engram\.embed\.weight/],
] as const)("refuses a snapshot of a model that differs only in %s", async ([, oracleCase, name]) => {
  const model = await floatModel(scratch, oracleCase);
  const rotated = ({ data }: Tensor) => new Uint8Array(Buffer.concat([data.subarray(8), data.subarray(0, 8)]));
  const other = holding(
    model,
    tensorsOf(model).map((tensor) => (name.test(tensor.name) ? { ...tensor, data: rotated(tensor) } : tensor)),
  );
  const snapshot = await serve(model, {}, async (served) => {
    await served.answer(randomIds(model, 9), { maxTokens: 0 });
    return served.save();
  });
  expect(await serve(model, {}, (served) => served.restore(snapshot))).toBe("RESTORED r 9");
  expect(await serve(other, {}, (served) => served.restore(snapshot))).toMatch(/BAD_SNAPSHOT .*another model/);
});

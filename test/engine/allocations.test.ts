// From a turn's start to its last token, an engine asks for no memory.
import { join } from "node:path";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { execute, scratchFolder } from "../support/commands.ts";
import { type Flags, host, isasOf, makeModel, randomIds, serve, submitFrame } from "../support/engines.ts";

const scratch = scratchFolder();
const { COLI_SANITIZE, COLI_RUNNER } = process.env;
const hasGlibc = "glibcVersionRuntime" in (process.report.getReport() as { header: object }).header;
const TOKENS = 8;

async function allocations(model: Checkpoint, flags: Flags, promptTokens = 12): Promise<number> {
  await isasOf(model.family); // any build happens now, without the library
  // LD_PRELOAD takes no path with a space.
  vi.stubEnv("LD_LIBRARY_PATH", scratch).stubEnv("LD_PRELOAD", "allocations.so");
  return serve(model, { threads: 2, ...flags }, async (served) => {
    const keys = ["step=1", "logprobs=3", "echo=2", "repetition_penalty=1.2", "frequency_penalty=0.5"];
    const mask = Buffer.alloc(Math.ceil(model.sizes.logits / 8), 0x5f);
    served.engine.send(
      submitFrame(randomIds(model, promptTokens), { maxTokens: TOKENS, temperature: 1, topP: 0.9, keys }),
    );
    const verbs = [];
    do {
      verbs.push(...(await served.until(/^(WAIT|DONE|ERROR) /)).map(({ fields }) => fields[0]));
      if (verbs.at(-1) === "WAIT") served.engine.send(`MASK t ${mask.length}`, mask);
    } while (verbs.at(-1) === "WAIT");
    expect(verbs, "reading the system's figures allocates").toContain("ALLOCATION");
    expect(verbs.filter((verb) => verb === "DATA")).toHaveLength(TOKENS);
    return verbs.slice(verbs.indexOf("ACCEPT"), verbs.lastIndexOf("DATA")).filter((verb) => verb === "ALLOCATION")
      .length;
  });
}

describe.runIf(hasGlibc && !COLI_SANITIZE && !COLI_RUNNER)("prefill and decode allocate nothing", () => {
  beforeAll(async () => {
    const flags = ["-shared", "-fPIC", "-o", join(scratch, "allocations.so")];
    const { status, stderr } = await execute(process.env.CC ?? "cc", [...flags, "test/engine/allocations.c"]);
    expect(status, stderr).toBe(0);
  });

  it.for(
    families.flatMap(({ id }) =>
      casesOf(host.oracles, id)
        .slice(0, 1)
        .map((folder) => ({ id, folder })),
    ),
  )("$id, with experts resident and streamed", async ({ folder }) => {
    const model = await makeModel(scratch, folder);
    const quant = model.family.capabilities.includes("quantize") ? "int4" : undefined;
    expect(await allocations(model, {})).toBe(0);
    expect(await allocations(model, { cap: 1, quant })).toBe(0);
  });

  it("with scaled experts, read directly", async () => {
    const model = await makeModel(scratch, join(host.oracles, "olmoe/plain"), { format: "fp8" });
    expect(await allocations(model, { cap: 1, direct: true })).toBe(0);
  });

  it("with a selection so long that qsort would", async () => {
    const model = await makeModel(scratch, casesOf(host.oracles, "glm")[0] as string, { set: ["index_topk=150"] });
    expect(await allocations(model, {}, 160)).toBe(0);
  });
});

// Whatever a driver refuses, and whenever a device is lost, the outcome is the right tokens or a clear error.
// The engine must also free all that it made, which validation checks as it ends.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { withGpus } from "../../launcher/backends/devices.ts";
import { EngineClient, engineFlags } from "../../launcher/engine/client.ts";
import { EngineProcess } from "../../launcher/engine/process.ts";
import { messageOf } from "../../launcher/errors.ts";
import { coli, execute, refusal, scratchFolder } from "../support/commands.ts";
import { type Flags, host, makeModel, serve } from "../support/engines.ts";
import { answerOf, serving } from "../support/services.ts";
import { DEVICE_LOST, type Machine, OUT_OF_DEVICE_MEMORY, vramOf, vulkanEnvironment } from "../support/vulkan.ts";

const scratch = scratchFolder();
const model = await makeModel(scratch, join(host.oracles, "olmoe/plain"));
const executable = await host.engine(model.family);
const request = { prompt: [7], maxTokens: 4 };
const { ids } = await serve(model, { exact: true }, (served) => served.answer(request.prompt, request));
const { dense, experts } = vramOf(model);

const wordsOf = (flags: Flags) => [
  "serve",
  ...engineFlags({ model: model.folder, backend: "vulkan", exact: true, ctx: 16, threads: 1, ...flags }),
];

function start(machine: Machine, flags: Flags): EngineProcess {
  const kept = process.env;
  process.env = { ...kept, ...vulkanEnvironment(machine) };
  const engine = new EngineProcess(executable, wordsOf(flags));
  process.env = kept;
  return engine;
}

/** What two requests end in: "right", or an error. A failure to load is the only entry. Then how the engine ended. */
async function outcomes(machine: Machine, flags: Flags): Promise<{ replies: string[]; exit: string | undefined }> {
  const engine = start(machine, flags);
  const replies: string[] = [];
  try {
    const client = await EngineClient.connect(engine, model);
    for (const _ of [1, 2])
      replies.push(
        await client.generate(request).then((reply) => (`${reply.ids}` === `${ids}` ? "right" : "wrong"), messageOf),
      );
    engine.endInput();
  } catch (error) {
    replies.push(messageOf(error));
  }
  return { replies, exit: await engine.ended };
}

/** How often a sound run calls each function that can fail: while loading, and in all. */
async function countCalls(flags: Flags) {
  const log = join(scratch, "calls");
  const counts = async (run: () => Promise<unknown>) => {
    writeFileSync(log, "");
    await run();
    const all = new Map<string, number>();
    for (const name of readFileSync(log, "utf8").trim().split("\n")) all.set(name, (all.get(name) ?? 0) + 1);
    return all;
  };
  const loading = await counts(() => execute(executable, wordsOf(flags), { env: vulkanEnvironment({ log }) }));
  const all = await counts(async () => expect(await outcomes({ log }, flags)).toEqual({ replies: ["right", "right"] }));
  return [...all].map(([name, count]) => ({ name, loading: loading.get(name) ?? 0, count }));
}

const NO_MEMORY = /^GPU 0 \(.*\) could not .*: the driver is out of device memory .*Lower --vram/;
const LOST = /^GPU 0 \(.*\) could not run its commands: the device was lost .*Start again/;

const EXPERTS_ONLY = { "vram-bytes": Math.min(dense - 1, experts) };
const calls = await countCalls(EXPERTS_ONLY);
const wholeCalls = await countCalls({});
const afterWork = ["vkWaitForFences", "vkResetFences"];

describe.concurrent("out of memory", () => {
  it.for(calls.filter(({ loading }) => loading > 0))("in $name, while loading", async ({ name, loading }) => {
    const { replies, exit } = await outcomes({ fault: [name, loading, OUT_OF_DEVICE_MEMORY] }, EXPERTS_ONLY);
    expect(replies).toEqual([expect.stringMatching(NO_MEMORY)]);
    expect(exit).toBe("exited with 1");
  });

  it.for(calls.filter(({ name, loading, count }) => count > loading && !afterWork.includes(name)))(
    "in $name, fails one request and not the next",
    async ({ name, loading }) => {
      const outcome = await outcomes({ fault: [name, loading + 1, OUT_OF_DEVICE_MEMORY] }, EXPERTS_ONLY);
      expect(outcome).toEqual({ replies: [expect.stringMatching(NO_MEMORY), "right"] });
    },
  );

  it("at any allocation of the whole token ends in the right tokens or an error", async () => {
    const { loading, count } = wholeCalls.find(({ name }) => name === "vkAllocateMemory") as (typeof calls)[number];
    for (let call = 1; call <= count; call++) {
      const { replies } = await outcomes({ fault: ["vkAllocateMemory", call, OUT_OF_DEVICE_MEMORY] }, {});
      const error = expect.stringMatching(NO_MEMORY);
      // A block of weights that is refused is tried again in halves.
      expect([["right", "right"], call <= loading ? [error] : [error, "right"]]).toContainEqual(replies);
    }
  });

  // 128 MiB is kept for activations while experts are placed.
  const crowded = { vram: (128 << 20) + dense + experts / 2, free: 1e9 };
  const both = { "vram-bytes": dense + experts, cap: 1 };

  it("for experts leaves the rest to the CPU, and says so", async () => {
    const { stdout, stderr } = await execute(executable, wordsOf(both), { env: vulkanEnvironment(crowded) });
    const [, took] = stderr.match(/less memory free than it reported, and took ([1-9]\d*) of/) ?? [];
    expect(stdout).toContain(`TIERS ${took} `);
    expect(stderr).toMatch(/\d+ of \d+ experts run on the CPU/);
    expect(await outcomes(crowded, both)).toEqual({ replies: ["right", "right"] });
  });

  it("for the dense matrices is an error", async () => {
    const { replies } = await outcomes({ vram: dense - 1, free: 1e9 }, both);
    expect(replies).toEqual([expect.stringMatching(/for the dense matrices: the driver is out of device memory/)]);
  });
});

describe("a lost device", () => {
  it.for([
    ["experts", EXPERTS_ONLY],
    ["the dense matrices", { "vram-bytes": dense }],
    ["everything", {}],
  ] as const)("with %s on it fails every request, and ends the engine", async ([, flags]) => {
    const waits = (await countCalls(flags)).find(({ name }) => name === "vkWaitForFences");
    for (const name of ["vkQueueSubmit", "vkWaitForFences"]) {
      const outcome = await outcomes({ fault: [name, (waits?.loading ?? 0) + 2, DEVICE_LOST] }, flags);
      expect(outcome).toEqual({ replies: [1, 2].map(() => expect.stringMatching(LOST)), exit: "exited with 1" });
    }
  });

  it("is noticed while a card is polled", async () => {
    const { replies } = await outcomes({ vram: 1e9, fault: ["vkGetFenceStatus", 1, DEVICE_LOST] }, {});
    expect(replies).toEqual([expect.stringMatching(LOST)]);
  });

  it("has a service start the engine again", async () => {
    const settings = { backend: "vulkan", exact: true, vram: (dense - 1) / 1e9 } as const;
    const waits = calls.find(({ name }) => name === "vkWaitForFences")?.loading as number;
    const kept = process.env;
    onTestFinished(() => {
      process.env = kept;
    });
    process.env = { ...kept, ...vulkanEnvironment({ fault: ["vkWaitForFences", waits + 1, DEVICE_LOST] }) };
    await serving(await withGpus(host, model, settings), settings, async (service) => {
      process.env = { ...kept, ...vulkanEnvironment() };
      await expect(answerOf(service, request)).rejects.toThrow("the device was lost");
      await vi.waitFor(() => expect(service.status()).toMatchObject({ state: "ready", restarts: 1 }), 60_000);
      expect((await answerOf(service, request)).ids).toEqual(ids);
    });
  });

  it("is what `coli run` says", async () => {
    const env = vulkanEnvironment({ fault: ["vkQueueSubmit", 1, DEVICE_LOST] });
    const run = coli(["run", "--model", model.folder, "--ids", "7", "--backend", "vulkan"], { env });
    expect(await refusal(run)).toContain("the device was lost");
  });
});

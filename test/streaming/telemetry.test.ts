import { existsSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { EngineClient, type Reply, withEngine } from "../../launcher/engine/client.ts";
import { keyedFields } from "../../launcher/engine/frames.ts";
import { type Phases, type Routed, Telemetry } from "../../launcher/engine/telemetry.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { speedLine } from "../../launcher/streaming/speed-line.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { scratchFolder } from "../support/commands.ts";
import { host, makeModel, randomIds, serve, submitFrame } from "../support/engines.ts";
import { countsIn, fnv1a, recordsIn, routesIn } from "./histories.ts";

const scratch = scratchFolder();
const plain = join(host.oracles, "olmoe/plain");
const model = await makeModel(scratch, plain, {
  set: ["num_experts=11", "num_experts_per_tok=2", "num_hidden_layers=3"],
});

/** As Colibrì's engines write them. */
const ENGINE_IDS = {
  glm: 3815245270,
  inkling: 2050583463,
  olmoe: 3841822045,
  "kimi-k3": 1820578806,
  "deepseek-v4": 1277378958,
  qwen36: 2579641003,
  "qwen3-moe": 2579641003,
  qwen38: 2546085765,
  glm53: 2402853253,
};

const named = (part: Phases) => part.expert_wait_s + part.expert_matmul_s + part.attention_s + part.lm_head_s;

it.for(families.filter(({ id }) => casesOf(host.oracles, id).length > 0))("$id: phases and history", async ({ id }) => {
  const own = await makeModel(scratch, casesOf(host.oracles, id)[0]);
  const usage = join(own.folder, ".coli_usage");
  await serve(own, { cap: 2, usage }, async ({ engine, greeting }) => {
    const client = new EngineClient(engine, {});
    for (const frame of greeting) client.telemetry.take(frame);
    // The system may stop the engine between two phases, but a phase that is left out is missing from every turn.
    let share = 0;
    for (let turn = 0; share < 0.95 && turn < 50; turn++) {
      const { phases } = (await client.generate({ prompt: randomIds(own, 24, turn), maxTokens: 5 })).stats;
      for (const part of Object.values(phases)) {
        expect(named(part) + part.other_s).toBeCloseTo(part.wall_s, 6);
        expect(
          Math.min(
            part.attention_s - part.embedding_s,
            part.embedding_s,
            part.expert_matmul_s,
            part.lm_head_s - part.sampling_s,
          ),
        ).toBeGreaterThan(0);
      }
      expect([phases.prefill.forwards, phases.decode.forwards]).toEqual([1, 4]);
      share = (named(phases.prefill) + named(phases.decode)) / (phases.prefill.wall_s + phases.decode.wall_s);
    }
    expect(share).toBeGreaterThanOrEqual(0.95);

    const { experts: map } = client.telemetry;
    expect([existsSync(usage), map?.rows ?? 0]).toEqual([map !== undefined, own.inventory.expertLayers.length]);
    if (!map) return;
    const [[, layers, experts], identity] = recordsIn(usage);
    expect([experts, identity]).toEqual([map.cols, [-2, 1, ENGINE_IDS[id] ?? fnv1a(id)]]);
    expect(routesIn(usage)).toBe(client.latest?.picks);
    const numbers = [...new Set(countsIn(usage).map(([layer]) => layer))];
    expect([numbers.length, numbers.at(-1)]).toEqual([map.rows, layers - 1]);
    for (const [layer, expert, count] of countsIn(usage))
      expect(map.heat(numbers.indexOf(layer), expert)).toBe(count.toString(2).length);
  });
});

describe("the lines", () => {
  it("have Colibrì's encodings and order", () =>
    serve(model, { cap: 3 }, async (served) => {
      const lines = (frames) => frames.map(({ fields }) => fields.join(" "));
      const machine = expect.stringMatching(/^HWINFO \d+ \d+\.\d \d+\.\d 0 0\.0 [^|]*\|$/);
      expect(lines(served.greeting)).toEqual([machine, "TIERS 0 0 33 0.00 0.00", `EMAP 3 11 ${"00".repeat(33)}`]);
      served.engine.send(submitFrame([1, 2, 3], { maxTokens: 4 }));
      expect(lines(await served.until(/^DONE /)).slice(6)).toEqual([
        machine,
        expect.stringMatching(/^TIERS 0 \d \d\d 0\.00 0\.00$/),
        expect.stringMatching(/^EMAP 3 11 ([04][0-3]){33}$/),
        expect.stringMatching(/^HITS 3 11 [0-9a-f]{10}$/),
        expect.stringMatching(/^PROF \d+\.\d+ 3 4( \d+\.\d+){5} 4$/),
        expect.stringMatching(/^DONE t STAT 4 /),
      ]);
    }));

  it("are read as in Colibrì's own example", () => {
    const telemetry = new Telemetry();
    const frame = (line: string) => ({ fields: line.split(" "), payload: Buffer.alloc(0) });
    for (const line of ["HWINFO 8 16.0 11.5 0 0.0 Example CPU|", "EMAP 2 4 0042410000000043", "HITS 2 4 86"])
      telemetry.take(frame(line));
    expect(telemetry.hardware).toMatchObject({ cores: 8, ram_avail_gb: 11.5, cpu: "Example CPU", gpu: "" });
    expect([telemetry.experts?.tier(1, 3), telemetry.experts?.heat(1, 3), telemetry.experts?.tier(1, 2)]).toEqual([
      "ram",
      3,
      "disk",
    ]);
    expect([telemetry.hits, telemetry.step(frame("HITL 00010007"))]).toEqual([
      [[1, 2], [3]],
      [[1], [3]],
    ]);
  });

  it("count a wait for the client in no phase", () =>
    serve(model, {}, async (served) => {
      await served.ask(submitFrame([1], { keys: ["step=1"], maxTokens: 1 }));
      await served.ask("ALLOW t 0", "");
      const { decode } = new Telemetry().stats(keyedFields(served.last)).phases;
      expect(decode.sampling_s).toBeGreaterThan(0);
      expect(decode.sampling_s + decode.other_s).toBeCloseTo(decode.wall_s, 7);
    }));
});

describe("the client", () => {
  async function observe(checkpoint, settings) {
    const steps: Routed[] = [];
    return withEngine(host, checkpoint, planModel(checkpoint, settings, false), settings, async (client) => {
      expect(client.telemetry.hardware?.cores).toBe(cpus().length);
      expect(client.telemetry.hardware?.ram_total_gb).toBeCloseTo(totalmem() / 1e9, 0);
      await client.generate({ prompt: [5, 6, 7, 8], maxTokens: 0 });
      const reply = await client.generate({ prompt: [1], maxTokens: 7, onRouted: (step) => steps.push(step) });
      const { hits, profile, experts } = client.telemetry;
      await client.generate({ prompt: [1], maxTokens: 0 });
      // The turn's hits are those of its prompt and of its steps.
      const union = client.telemetry.hits?.map((first, row) => [
        ...new Set([...first, ...steps.flatMap((step) => step[row])]),
      ]);
      expect(hits).toEqual(union?.map((row) => row.sort((a, b) => a - b)));
      expect(profile).toMatchObject({ prompt_tokens: 1, completion_tokens: 7, forwards: 7 });
      return { reply: reply as Reply, steps, experts };
    });
  }

  it("hears each decode step's experts, and tells the turn's counters from the engine's", async () => {
    const { reply, steps } = await observe(model, { cap: 2, threads: 1 });
    expect(steps.map((step) => step.map((row) => row.length))).toEqual(Array(6).fill([2, 2, 2]));
    const { decode } = reply.stats.phases;
    expect(decode.expert_hits + decode.expert_misses).toBe(36);
    expect(Math.min(decode.bytes_read, decode.expert_disk_s)).toBeGreaterThan(0);
    expect(speedLine(1, reply)).toMatch(/threads\); [\d.]+% of experts were in memory; look-ahead was [\d.]+% right$/);
  });

  it("says nothing of the cache when all experts are in memory", async () => {
    const { reply } = await observe(model, { threads: 1 });
    expect(reply.stats.tiers).toMatchObject({ ram: 33, disk: 0, pinned: 0 });
    expect(speedLine(1, reply)).toMatch(/threads\)$/);
  });

  it("takes a map far longer than a header to the engine", async () => {
    const set = ["num_experts=800", "num_hidden_layers=3", "intermediate_size=2"];
    const { experts } = await observe(await makeModel(scratch, plain, { set }), { cap: 4, threads: 1 });
    expect(experts?.bytes).toHaveLength(2400);
  });
});

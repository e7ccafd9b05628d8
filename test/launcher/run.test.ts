import { readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { casesOf } from "../../launcher/verify/cases.ts";
import { allowsDirectReads } from "../engine/direct-reads.ts";
import { copyOf, SHARDS, sharded, WEIGHTS, withConfig } from "../support/checkpoints.ts";
import { coli, execute, json, refusal, scratchFolder } from "../support/commands.ts";
import { answer, host, logitsOf, makeModel, serve } from "../support/engines.ts";
import { chatModel, startGateway } from "../support/gateway.ts";
import { byteLevel, bytesOf } from "../text/checkpoints.ts";

const scratch = scratchFolder();
const model = await makeModel(scratch, join(host.oracles, "olmoe/plain"), {
  set: ["vocab_size=262", "eos_token_id=null"],
});
const prompt = [5, 17, 99, 3];
const greedy = await answer(model, {}, prompt);

function run(folder: string, ...flags: unknown[]) {
  return coli(["run", "--model", folder, "--ids", prompt, "--max-tokens", 6, ...flags]);
}

describe.concurrent("coli run", () => {
  it("reads experts past the file cache with DIRECT, or says why not", async () => {
    const withDirect = (DIRECT: string, folder = model.folder, ...flags: string[]) =>
      coli(["run", "--model", folder, "--ids", prompt, "--cap", 1, "--max-tokens", 6, "--json", "--logits", ...flags], {
        env: { DIRECT },
      });
    const { last_logits, stats } = await json(withDirect("1"));
    expect(last_logits).toEqual(logitsOf(greedy));
    expect(stats.bytes_read_direct > 0).toBe(allowsDirectReads(join(model.folder, WEIGHTS)));
    expect((await json(withDirect("1", model.folder, "--direct", "off"))).stats.bytes_read_direct).toBe(0);
    expect(await refusal(withDirect("maybe"))).toContain('DIRECT is "maybe", but must be on or off');
    const dense = await makeModel(scratch, casesOf(host.oracles, "llama")[0] as string);
    expect((await withDirect("1", dense.folder)).stderr).toMatch(/DIRECT.* has no effect: the model has no experts/);
  });

  it("prints the documented JSON", async () => {
    const positive = expect.toSatisfy((value) => value > 0);
    expect(await json(run(model.folder, "--json", "--logits", "--threads", 3))).toEqual({
      family: "olmoe",
      prompt_ids: prompt,
      ids: greedy.ids,
      text: null,
      last_logits: logitsOf(greedy),
      stats: {
        isa: expect.stringMatching(/^(avx512|avx2|i8mm|neon|portable)$/),
        threads: 3,
        load_s: expect.any(Number),
        prefill_tps: expect.any(Number),
        decode_tps: expect.any(Number),
        peak_rss_bytes: positive,
        state_bytes: positive,
        expert_hits: positive,
        expert_misses: 0,
        backend: "cpu",
        gpu_expert_hits: 0,
        gpu_whole_token: false,
        draft_proposed: 0,
        draft_accepted: 0,
        bytes_read: positive,
        bytes_read_direct: 0,
        phases: {
          prefill: expect.objectContaining({ wall_s: positive, forwards: 1, bytes_read: 0 }),
          decode: expect.objectContaining({ wall_s: positive, forwards: 5, expert_wait_s: 0 }),
        },
        tiers: { vram: 0, ram: positive, disk: 0, vram_gb: 0, ram_gb: 0, pinned: 0 },
        pilot_predicted: 0,
        pilot_foreseen: 0,
        pilot_prefetched: 0,
        pilot_used: 0,
        picks: positive,
        trimmed: 0,
        trimmed_weight: 0,
      },
    });
  });

  it("streams ids, and says when the context cut the reply short", async () => {
    const { status, stdout, stderr } = await run(model.folder, "--ctx", 7);
    expect([status, stdout]).toEqual([0, `${greedy.ids.slice(0, 3)}\n`]);
    expect(stderr).toContain("--ctx");
  });

  it("sends text through the chat template, and streams what --json reports", async () => {
    const folder = copyOf(model.folder);
    writeFileSync(join(folder, "tokenizer.json"), JSON.stringify(byteLevel()));
    writeFileSync(join(folder, "chat_template.jinja"), "[{{ messages[0].content }}]");
    const words = ["run", "--model", folder, "--max-tokens", 12, "hé", "you"];
    const [reply, streamed] = await Promise.all([json(coli([...words, "--json"])), coli(words)]);
    expect(reply.prompt_ids).toEqual(bytesOf("[hé you]"));
    expect(reply.ids).toHaveLength(12);
    expect(streamed.stdout).toBe(`${reply.text}\n`);
  });

  it("passes the sampling flags on", async () => {
    const submission = { temperature: 3, topP: 0.8, keys: ["top_k=20", "seed=5"] };
    const { ids } = await serve(model, {}, (served) => served.answer(prompt, submission));
    expect(ids).not.toEqual(greedy.ids);
    const flags = ["--temp", 3, "--top-p", 0.8, "--top-k", 20, "--seed", 5, "--json"];
    expect((await json(run(model.folder, ...flags))).ids).toEqual(ids);
  });

  it("stops at the stop tokens of either config file, unless told not to", async () => {
    const [early, late] = [...new Set(greedy.ids)].slice(1) as [number, number];
    const stopping = (inConfig: number, inGeneration: number) => {
      const folder = withConfig(model.folder, { eos_token_id: inConfig });
      writeFileSync(join(folder, "generation_config.json"), JSON.stringify({ eos_token_id: [261, inGeneration] }));
      return folder;
    };
    const before = greedy.ids.slice(0, greedy.ids.indexOf(early));
    expect((await json(run(stopping(early, late), "--json"))).ids).toEqual(before);
    expect((await json(run(stopping(late, early), "--json"))).ids).toEqual(before);
    expect((await json(run(stopping(early, late), "--json", "--ignore-eos"))).ids).toEqual(greedy.ids);
  });

  it("streams experts when --ram is short, with the same tokens", async () => {
    const plan = await json(coli(["plan", "--model", model.folder, "--json"]));
    const { ids, stats } = await json(
      run(model.folder, "--json", "--ram", (plan.ram_bytes - plan.expert_bytes / 2) / 1e9),
    );
    expect(ids).toEqual(greedy.ids);
    expect(stats.expert_misses).toBeGreaterThan(0);
    expect(stats.state_bytes).toBe(plan.state_bytes);
  });

  it("refuses a model that does not fit, and names a --ram that does", async () => {
    const enough = /--ram ([\d.]+)/.exec(await refusal(run(model.folder, "--ram", 0.001)))?.[1];
    expect((await json(run(model.folder, "--json", "--ram", enough))).ids).toEqual(greedy.ids);
  });

  it("counts none of its parent's memory in its peak", async () => {
    const parent = `const held = Buffer.alloc(400e6, 1);
      child_process.execFileSync(process.execPath, process.argv.slice(1), { stdio: "inherit" });`;
    const command = ["bin/coli.js", "run", "--model", model.folder, "--ids", prompt, "--max-tokens", 1, "--json"];
    const { stats } = await json(execute(process.execPath, ["-e", parent, ...command]));
    expect(stats.peak_rss_bytes).toBeLessThan(400e6);
  });

  it.runIf(process.platform === "linux")("keeps no process beside the two that --ram counts", async () => {
    const gateway = await startGateway(await chatModel(scratch, "olmoe"));
    const children = (): string[] =>
      readFileSync(`/proc/${gateway.pid}/task/${gateway.pid}/children`, "utf8").trim().split(" ");
    try {
      await vi.waitFor(() => expect(children()).toHaveLength(1), 60_000);
    } finally {
      await gateway.stop();
    }
  });

  it("reads a config with a byte-order mark, CRLF and Infinity, and shards behind links", async () => {
    const folder = sharded(withConfig(model.folder, { time_step_limit: [0, "far"] }), { index: false });
    const config = readFileSync(join(folder, "config.json"), "utf8");
    writeFileSync(join(folder, "config.json"), `\uFEFF${config.replace('"far"', "Infinity").replaceAll("\n", "\r\n")}`);
    for (const [blob, shard] of SHARDS.entries()) {
      renameSync(join(folder, shard), join(folder, `blob${blob}`));
      symlinkSync(`blob${blob}`, join(folder, shard));
    }
    expect((await json(run(folder, "--json"))).ids).toEqual(greedy.ids);
  });
});

describe.concurrent("Colibrì's settings", () => {
  it("are honoured, with flags ahead of variables", async () => {
    const env = { COLI_MODEL: model.folder, NGEN: "5", CAP: "1", OMP_NUM_THREADS: "3", VK: "0", COLI_ISA: "portable" };
    const { ids, stats } = await json(coli(["run", "--ids", prompt, "--ngen", 2, "--topp", 0, "--json"], { env }));
    expect(ids).toHaveLength(2);
    expect(stats).toMatchObject({ threads: 3, isa: "portable" });
    expect(stats.expert_misses).toBeGreaterThan(0);
  });

  it.for([
    ["VK", "1"],
    ["RAM_GB", "lots"],
    ["COLI_ISA", "mmx"],
  ] as const)("refuse %s=%s by name", async ([name, value]) => {
    const env = { [name]: value };
    expect(await refusal(coli(["run", "--model", model.folder, "--ids", 1], { env }))).toContain(name);
  });
});

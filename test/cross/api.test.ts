// Programs that import "coli/engine", and end in every way that a program can.
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { ATTENTION, textModel } from "../support/api.ts";
import { copyOf, WEIGHTS, withTensors } from "../support/checkpoints.ts";
import { coli, execute, json, ROOT, scratchFolder } from "../support/commands.ts";
import { makeModel } from "../support/engines.ts";

const scratch = scratchFolder();
let model: string;
beforeAll(async () => {
  model = await textModel(scratch, ATTENTION);
});

const IMPORT = `const { Engine } = await import(${JSON.stringify(new URL("../../bin/engine.js", import.meta.url))});`;
const OPEN = "await Engine.open(undefined, { ctx: 4096, chunk: 1, threads: 2 })";
const LONG_PROMPT = "Array(4000).fill(1)";

/** What it prints. It must end by itself. */
async function run(program: string, env = {}): Promise<string> {
  const args = ["--expose-gc", "--input-type=module", "--eval", `${IMPORT}\n${program}`];
  const { status, stdout, stderr } = await execute(process.execPath, args, { env: { COLI_MODEL: model, ...env } });
  expect(status, stderr).toBe(0);
  return stdout.trim();
}

test("an engine that is left open, with a turn half done, lets the process end", async () => {
  const program = `globalThis.engine = ${OPEN};
    globalThis.reply = engine.text(engine.session().generate([1], { stops: [], temperature: 1 }));
    console.log((await reply.next()).done);`;
  expect(await run(program, { COLI_USAGE: "" })).toBe("false");
  expect(readdirSync(model)).toContain(".coli_usage");
});

test("the process may exit in mid-turn", async () => {
  const program = `const engine = ${OPEN};
    engine.session().append(${LONG_PROMPT});
    while ((await engine.stats()).passes < 3);
    console.log("reading");
    process.exit(0);`;
  expect(await run(program)).toBe("reading");
});

test("the event loop turns between the passes of one prompt, and an abort cuts it short", async () => {
  const program = `const engine = ${OPEN}, abort = new AbortController(), seen = new Set();
    const read = engine.session().append(${LONG_PROMPT}, { signal: abort.signal }).catch((error) => error.name);
    while (seen.size < 3) seen.add((await engine.stats()).passes);
    abort.abort();
    const { passes } = await engine.stats();
    console.log(await read, passes < 3999, (await engine.stats()).passes === passes);`;
  expect(await run(program)).toBe("AbortError true true");
});

test("workers may be terminated in mid-turn", async () => {
  const worker = join(scratch, "worker.mjs");
  writeFileSync(
    worker,
    `import { parentPort } from "node:worker_threads"; ${IMPORT}
    const engine = ${OPEN};
    engine.session().append(${LONG_PROMPT});
    for await (const id of engine.session().generate([1], { stops: [], maxTokens: 4000 })) parentPort.postMessage(id);`,
  );
  const program = `const { Worker } = await import("node:worker_threads"), { once } = await import("node:events");
    console.log(...await Promise.all([1, 2].map(async () => {
      const worker = new Worker(${JSON.stringify(worker)}, { execArgv: [] });
      await once(worker, "message");
      return worker.terminate();
    })));`;
  expect(await run(program)).toBe("1 1");
});

test.runIf(process.platform === "linux")("garbage collection frees what can't be reached, and only that", async () => {
  const program = `const { readdirSync, readlinkSync } = await import("node:fs");
    const target = (file) => { try { return readlinkSync("/proc/self/fd/" + file); } catch { return ""; } };
    const isLoaded = () => readdirSync("/proc/self/fd").some((file) => target(file).endsWith(".safetensors"));
    const collect = () => new Promise((resolve) => setImmediate(() => resolve(gc())));
    async function useAndDrop() {
      let engine = await Engine.open(undefined, { sessions: 1 }), session;
      (() => { engine.session(); })();
      while (!session) try { session = engine.session(); } catch { await collect(); }
      engine = undefined;
      for await (const id of session.generate([1], { stops: [], maxTokens: 3 })) await collect();
      console.log(session.length, isLoaded());
    }
    await useAndDrop();
    while (isLoaded()) await collect();`;
  expect(await run(program)).toBe("4 true");
});

test("tensors that a checkpoint lacks are derived as for coli run, and a snapshot fits only its own model", async () => {
  const { folder, inventory } = await makeModel(scratch, join(ROOT, "families/oracle/qwen38/plain"));
  const derived = inventory.weights.flatMap(({ derivation, view }) => (derivation ? view.name : []));
  expect(derived).not.toEqual([]);
  const lacking = withTensors(folder, (tensors) => tensors.filter(({ name }) => !derived.includes(name)));
  const flags = ["--ids", "1,2,3", "--max-tokens", 8, "--ignore-eos", "--json"];
  const { ids } = await json(coli(["run", "--model", lacking, ...flags]));
  const program = `const session = (await Engine.open(${JSON.stringify(lacking)})).session();
    for await (const id of session.generate([1, 2, 3], { maxTokens: 8, stops: [] })) console.log(id);
    await (${OPEN}).session().restore(await session.snapshot()).catch(({ message }) => console.log(message));`;
  const temporary = mkdtempSync(join(scratch, "temporary-"));
  const lines = (await run(program, { TMPDIR: temporary })).split("\n");
  expect(lines).toEqual([...ids.map(String), expect.stringContaining("another model")]);
  expect(readdirSync(temporary)).toEqual([]);
});

test("what the launcher or the engine refuses is an error with their words", async () => {
  const broken = copyOf(model);
  rmSync(join(broken, WEIGHTS));
  const cases = [
    [model, { context: 9 }, 'There is no option "context"'],
    [model, { quant: "int3" }, "must be int4 or int8"],
    [model, { ram: 0.001 }, "but the budget is"],
    [broken, {}, "safetensors"],
  ];
  const program = `for (const [model, options] of ${JSON.stringify(cases)})
    await Engine.open(model, options).catch(({ code, message }) => console.log(code, message));`;
  const lines = (await run(program)).split("\n");
  expect(lines).toEqual(cases.map(([, , words]) => expect.stringMatching(`^refused .*${words}`)));
});

import { cpSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { keyedFields } from "../../launcher/engine/frames.ts";
import { open } from "../engine/encoded.ts";
import { copyOf, readTensors, SHARDS, sharded, WEIGHTS, writeTensors } from "../support/checkpoints.ts";
import { coli, execute, json, refusal, scratchFolder } from "../support/commands.ts";
import { answer, host, logitsOf, makeModel, serve } from "../support/engines.ts";

const scratch = scratchFolder();
const whole = await makeModel(scratch, join(host.oracles, "olmoe/plain"));
const folder = sharded(whole.folder, { index: true });
const prompt = [5, 17, 99, 3];
const expected = await answer(whole, {}, prompt);
const executable = await host.engine(whole.family);

function run(model: string, env: Record<string, string>, ...flags: unknown[]) {
  return coli(
    ["run", "--model", model, "--ids", prompt, "--max-tokens", 6, "--cap", 1, "--json", "--logits", ...flags],
    { env },
  );
}

async function sameAnswer(command: ReturnType<typeof run>) {
  const { ids, last_logits, stats } = await json(command);
  expect({ ids, last_logits }).toEqual({ ids: expected.ids, last_logits: logitsOf(expected) });
  return { drives: stats.drives, stderr: (await command).stderr };
}

/** What the engine says while it loads. */
async function load(model: string, flags: string[], limit = "") {
  const words = [
    ...(process.env.COLI_RUNNER?.split(" ") ?? []),
    executable,
    "serve",
    "--model",
    model,
    "--ctx",
    8,
    ...flags,
  ];
  const { status, stdout, stderr } = await execute("sh", ["-c", `${limit} exec "$@"`, "sh", ...words]);
  expect(status, stdout + stderr).toBe(0);
  return stderr;
}

function rewrite(path: string, change: (tensors: ReturnType<typeof readTensors>) => unknown) {
  const tensors = readTensors(path);
  change(tensors);
  writeTensors(path, tensors);
}

describe.concurrent("mirrors", () => {
  it("share the reads by the weights, and change no bit", async () => {
    const mirrors = [copyOf(folder), copyOf(folder)];
    const env = { COLI_MODEL_MIRROR: `${mirrors[0]}; ${mirrors[1]},`, COLI_DISK_WEIGHTS: "9, 3,0" };
    const { drives } = await sameAnswer(run(folder, env));
    expect(drives).toMatchObject([
      { folder, mirror: false, weight: 9, failed_shards: 0 },
      { folder: mirrors[0], mirror: true, weight: 3 },
      { folder: mirrors[1], bytes_read: 0 },
    ]);
    expect(drives[1].bytes_read / (drives[0].bytes_read + drives[1].bytes_read)).toBeCloseTo(0.25, 1);
  });

  it("are measured, may be partial, and are never left out in silence", async () => {
    const [partial, empty, absent] = [copyOf(folder), mkdtempSync(join(scratch, "empty-")), join(scratch, "absent")];
    rmSync(join(partial, SHARDS[0]));
    const { drives, stderr } = await sameAnswer(run(folder, { SNAP_MIRROR: [partial, empty, absent].join() }));
    expect(drives.map(({ weight }) => weight > 0)).toEqual([true, true, false, false]);
    expect(stderr).toContain(`The mirror ${partial} has 2 of 3 shards.`);
    expect(stderr).toContain(`${empty} (COLI_MODEL_MIRROR) is not used: it has none of the model's shards`);
    expect(stderr).toContain(`${absent} (COLI_MODEL_MIRROR) is not used: there is no such folder`);
  });

  it("are skipped where size, header or weights differ", async () => {
    const mirror = copyOf(folder);
    truncateSync(join(mirror, SHARDS[0]), 5000);
    rewrite(join(mirror, SHARDS[1]), (tensors) => Object.assign(tensors[0], { name: tensors[0].name.toUpperCase() }));
    rewrite(join(mirror, SHARDS[2]), (tensors) => tensors[7].data[1]++);
    const { drives, stderr } = await sameAnswer(run(folder, {}, "--mirror", mirror, "--disk-weights", "0,1"));
    expect(drives[1].bytes_read).toBe(0);
    expect(stderr).toContain(`${SHARDS[0]} has 5000 bytes, but`);
    expect(stderr).toContain(`${SHARDS[1]} has another header`);
    expect(stderr).toContain(`${SHARDS[2]} has other weights`);
    expect(stderr).toContain("is not used: all of its shards were skipped");
  });

  it("are sampled when large, which finds a fine-tune of one kind of tensor", async () => {
    const [model, same, tuned] = [copyOf(whole.folder), copyOf(whole.folder), copyOf(whole.folder)];
    rewrite(join(tuned, WEIGHTS), (tensors) => tensors.map(({ name, data }) => /v_proj/.test(name) && data.fill(0)));
    for (const copy of [model, same]) rewrite(join(copy, WEIGHTS), () => {});
    for (const copy of [model, same, tuned]) truncateSync(join(copy, WEIGHTS), 40e6);
    const said = await load(model, ["--mirror", same, "--mirror", tuned]);
    expect(said).toContain(`The mirror ${same} has 1 of 1 shards.`);
    expect(said).toContain(`${join(tuned, WEIGHTS)} has other weights`);
  });

  it("keep within the open-file limit", async () => {
    const model = copyOf(whole.folder);
    for (let index = 0; index < 100; index++) writeTensors(join(model, `extra-${index}.safetensors`), []);
    const flags = ["--mirror", copyOf(model)];
    expect(await load(model, flags, "ulimit -Sn 64;")).toContain("has 101 of 101 shards");
    const said = await load(model, flags, "ulimit -n 256;");
    expect(said).toContain("would pass the open-file limit");
    expect(said).toMatch(/skipping 85 more .*\n.* has 11 of 101 shards/);
  });

  it.for([
    [{ COLI_DISK_WEIGHTS: "9,3" }, "needs a mirror"],
    [{ COLI_DISK_WEIGHTS: "9", COLI_MODEL_MIRROR: scratch }, "needs 2 numbers"],
    [{ COLI_DISK_WEIGHTS: "0,0", COLI_MODEL_MIRROR: scratch }, "not all 0"],
    [{ COLI_MODEL_DIRS: join(scratch, "unmounted") }, "there is no folder"],
  ])("refuses %j", async ([env, cause]) => {
    expect(await refusal(run(folder, env))).toContain(cause);
  });
});

it.for([
  ["the mirror is removed", 1, (path: string) => rmSync(path)],
  ["the model's own shards are cut short", 0, (path: string) => truncateSync(path, 100)],
])("gives the same bits when, mid-run, %s", async ([, drive, damage]) => {
  const copies = [copyOf(folder), copyOf(folder)];
  await serve(open(copies[0]), { cap: 1, mirror: copies[1] }, async (served) => {
    await served.answer([1, 2]);
    for (const shard of SHARDS) damage(join(copies[drive], shard));
    expect(await served.answer(prompt)).toEqual(expected);
    expect(keyedFields(served.last).drive_failures.split(",")[1 - drive]).toBe("0");
  });
});

describe.concurrent.for([true, false])("COLI_MODEL_DIRS, with an index: %s", (index) => {
  const model = sharded(whole.folder, { index });
  const dirs = ["disque é", "second"].map((name) => join(`${model}-dirs`, name));
  dirs.forEach((dir, at) => {
    mkdirSync(dir, { recursive: true });
    renameSync(join(model, SHARDS[at + 1]), join(dir, SHARDS[at + 1]));
    writeFileSync(join(dir, SHARDS[at]), "an earlier folder has this name");
  });
  const env = { COLI_MODEL_DIRS: dirs.join(index ? ";" : ",") };

  it("runs from the first folder that has each shard, and from a mirror of any", async () => {
    const mirror = mkdtempSync(join(scratch, "mirror-"));
    cpSync(join(dirs[1], SHARDS[2]), join(mirror, SHARDS[2]));
    const { drives } = await sameAnswer(run(model, { ...env, COLI_MODEL_MIRROR: mirror, COLI_DISK_WEIGHTS: "1,1" }));
    expect(drives.map(({ folder, bytes_read }) => bytes_read > 0 && folder)).toEqual([model, ...dirs, mirror]);
  });

  it.runIf(index)("names a shard that no folder has", async () => {
    expect(await refusal(run(model, { COLI_MODEL_DIRS: dirs[0] }))).toMatch(
      /00003-of.* no folder of COLI_MODEL_DIRS has it/,
    );
  });

  it.runIf(!index)("converts", async () => {
    const out = join(scratch, "converted");
    await json(coli(["convert", "--model", model, "--quant", "int8", "--out", out, "--json"], { env }));
    expect(await answer(open(out), {}, prompt)).toEqual(await answer(whole, { quant: "int8" }, prompt));

    // Only the headers say that these shards are int8.
    const { dense_bytes } = await json(coli(["plan", "--model", out, "--json"]));
    const moved = { env: { COLI_MODEL_DIRS: mkdtempSync(join(scratch, "moved-")) } };
    for (const name of readdirSync(out).filter((name) => name.endsWith(".safetensors")))
      renameSync(join(out, name), join(moved.env.COLI_MODEL_DIRS, name));
    expect(await json(coli(["plan", "--model", out, "--json"], moved))).toMatchObject({ dense_bytes });
    expect((await json(coli(["info", "--model", out, "--json"], moved))).model).toMatchObject({ dense_bytes });
  });
});

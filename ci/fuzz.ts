// A short, seeded run of libFuzzer over every family's config and safetensors header, and over the frames of the serve
// protocol. FUZZ_RUNS makes it longer.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { Refusal } from "../launcher/errors.ts";
import type { FamilyEntry } from "../launcher/family-table.ts";
import { log } from "../launcher/output.ts";
import { synthesise } from "../launcher/synth/synth.ts";
import { casesOf } from "../launcher/verify/cases.ts";
import { mapConcurrently } from "../workspace/concurrency.ts";
import { workspaceHost } from "../workspace/host.ts";
import { shell } from "./shell.ts";

const SEEDS: Record<string, (file: Buffer) => Buffer> = {
  "config.json": (file) => file,
  "model.safetensors": (file) => file.subarray(0, 8 + Number(file.readBigUInt64LE())),
};

const FRAMES = "frames";

/** Every verb and key, with turns that overlap. */
const CONVERSATION = [
  "SUBMIT a 0 5 3 0.7 0.9 seed=1 top_k=5 stop=1,2 logprobs=2 echo=1 routes=1\n3 4 5",
  "SUBMIT b 1 3 2 1 1 0 step=1 presence_penalty=1 frequency_penalty=1 repetition_penalty=2\n6,7",
  "MASK b 2\nab",
  "ALLOW b 3\n8 9",
  "FORCE b 1\n9",
  "SAVE c 2",
  "RESTORE c 2 4\nCOLI",
  "REACH c 2 3",
  "SUBMIT c 2 3 0 0 1 logits=all trace=1 ids=1\n1 2",
  "IMAGE d 2 1 1\nxy",
  "DECIDE d 0 2\n{}",
  "STOP a",
  "CANCEL b",
].map((frame) => `${frame}\n`);

/** Frames are read faster than turns run, so only a conversation that is cut short lets its turns get far. */
const FRAME_SEEDS = CONVERSATION.flatMap((frame, at) => [frame, CONVERSATION.slice(0, at + 1).join("")]);

async function fuzzFile(root: string, build: string, family: FamilyEntry, name: string): Promise<void> {
  const host = workspaceHost(root);
  const work = join(build, "work", `${family.id}-${name}`);
  const [model, corpus] = [join(work, "model"), join(work, "corpus")];
  rmSync(work, { recursive: true, force: true });
  mkdirSync(corpus, { recursive: true });
  await synthesise(await host.families(), {
    config: join(casesOf(host.oracles, family.id)[0] as string, "config.json"),
    out: model,
  });
  const seeds = name === FRAMES ? FRAME_SEEDS : [SEEDS[name]?.(readFileSync(join(model, name))) ?? ""];
  for (const [index, seed] of seeds.entries()) writeFileSync(join(corpus, `seed${index}`), seed);

  const runs = process.env.FUZZ_RUNS ?? "2000";
  const flags = [
    "-seed=1",
    `-runs=${runs}`,
    "-timeout=60",
    "-rss_limit_mb=8000",
    "-malloc_limit_mb=0",
    `-artifact_prefix=${work}/`,
  ];
  const $ = shell(root, {
    COLI_FUZZ_FOLDER: model,
    ...(name !== FRAMES && { COLI_FUZZ_FILE: name }),
    ASAN_OPTIONS: "allocator_may_return_null=1",
  });
  const report = join(work, "report.txt");
  const { ok } = await $`${join(build, "engines", family.binary)} ${flags} ${corpus} 2>${report}`.nothrow();
  if (!ok)
    throw new Refusal(`${family.id}, ${name}; the input is in ${work}:\n${readFileSync(report, "utf8").slice(-5000)}`);
  log(`ok    ${family.id}: ${runs} variants of ${name}`);
}

export async function fuzz(root: string): Promise<void> {
  const build = join(root, "build/fuzz");
  const options = [
    "CMAKE_C_COMPILER=clang",
    "CMAKE_BUILD_TYPE=Release",
    "COLI_SANITIZE=ON",
    "COLI_WERROR=ON",
    `COLI_FUZZER=${root}/test/fuzz/checkpoint.c`,
  ];
  await shell(root)`cmake -G Ninja -S . -B ${build} ${options.map((option) => `-D${option}`)} >/dev/null`;
  await shell(root)`cmake --build ${build} --parallel ${availableParallelism()} >/dev/null`;
  const families = await workspaceHost(root).families();
  // The server is the same for all, but for how far back their sessions go.
  const servers = [true, false].flatMap(
    (truncates) => families.find(({ capabilities }) => capabilities.includes("truncate") === truncates) ?? [],
  );
  const jobs = [
    ...servers.map((family) => ({ family, name: FRAMES })),
    ...families.flatMap((family) => Object.keys(SEEDS).map((name) => ({ family, name }))),
  ];
  await mapConcurrently(jobs, 2, ({ family, name }) => fuzzFile(root, build, family, name));
}

import { readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { Atlas } from "../../gateway/dashboard/atlas.ts";
import { atlasOf } from "../../gateway/dashboard/lift.ts";
import { addDashboard } from "../../gateway/dashboard/routes.ts";
import { SpeedMeter } from "../../gateway/dashboard/speed.ts";
import { GENERAL, UNCERTAIN } from "../../gateway/dashboard/views.ts";
import { type RunningServer, startServer } from "../../gateway/http/server.ts";
import type { Service } from "../../gateway/service.ts";
import { RandomBytes } from "../../launcher/synth/random.ts";
import { WEIGHTS } from "../support/checkpoints.ts";
import { scratchFolder } from "../support/commands.ts";
import { craftModel } from "../support/crafted-model.ts";
import { host } from "../support/engines.ts";
import { bytesOf } from "../text/checkpoints.ts";

const scratch = scratchFolder();
const KEY = { Authorization: "Bearer secret" };
const topics = {
  Foreign: ["é".repeat(10) + "a".repeat(20)],
  Braces: ["{a".repeat(10), ";a".repeat(10)],
  Digits: ["1a".repeat(20)],
};
// Layer 1 has the same experts, one further on.
const EXPECTED = {
  tokens: 120,
  topic: [GENERAL, 0, 1, 2, UNCERTAIN, UNCERTAIN, GENERAL, 0, 1, 2],
  routed: [60, 20, 20, 20, 0, 0, 60, 20, 20, 20],
};

let server: RunningServer;
let service: Service;
let atlas: Atlas;

beforeAll(async () => {
  vi.stubEnv("COLI_CACHE_DIR", join(scratch, "cache"));
  vi.stubEnv("XDG_STATE_HOME", join(scratch, "state"));
  const model = await craftModel(scratch, { experts: 5 });
  const files = await host.dashboard();
  server = await startServer(
    host,
    { model, port: 0, apiKey: "secret", threads: 1, ctx: 256, kvSlots: 2 },
    (app, context) => {
      service = context.service;
      atlas = addDashboard(app, context, { files, topics }) as Atlas;
    },
  );
});
afterAll(() => server.close());

const call = (path: string, method = "GET", headers: Record<string, string> = KEY) =>
  fetch(server.url + path, { method, headers });
const reopened = (routing = {}) => new Atlas({ service, topics, encode: bytesOf }, routing);

test("the page needs no key and has a strict policy; its data lies behind the guards", async () => {
  const page = await call("/", "GET", {});
  expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self'; /);
  const paths = [...(await page.text()).matchAll(/(?:href|src)="(.*?)"/g)].map(([, path]) => `/${path}`);
  expect(await Promise.all(paths.map(async (path) => (await call(path, "GET", {})).status))).toEqual([200, 200, 200]);
  for (const [path, method] of [
    ["state", "GET"],
    ["atlas", "GET"],
    ["atlas", "POST"],
    ["atlas", "DELETE"],
  ]) {
    expect((await call(`/dashboard/${path}`, method, {})).status).toBe(401);
    expect((await call(`/dashboard/${path}`, method, { ...KEY, Origin: "http://localhost:1" })).status).toBe(403);
  }
  expect(atlas.status).toMatchObject({ state: "idle", done: 0 });
});

test("the atlas counts every token of its prompts once, and finds each expert's topic", async () => {
  expect(await (await call("/dashboard/atlas")).json()).toBeNull();
  expect((await call("/dashboard/atlas", "POST")).status).toBe(202);
  await vi.waitUntil(() => atlas.status.state === "idle", 60_000);
  expect(await (await call("/dashboard/atlas")).json()).toMatchObject({ topics: Object.keys(topics), ...EXPECTED });
  expect(await (await call("/dashboard/state")).json()).toMatchObject({ atlas: { done: 4, total: 4, problem: null } });
});

test("it gives way to other requests, and counts none of their routes", async () => {
  const others: Promise<number>[] = [];
  async function interrupt(): Promise<number> {
    let tokens = 0;
    for await (const _ of await service.submit({ prompt: bytesOf("{1é"), maxTokens: 30 })) tokens++;
    return tokens;
  }
  let turns = 0;
  const ends = [
    service.onStep(
      () => void (others.length < 3 && service.status().scheduler.active === 1 && others.push(interrupt())),
    ),
    service.onTurn((_, job) => void (job.constraint && turns++)),
  ];
  const { measuredAt } = atlas.status;
  await atlas.measure();
  for (const end of ends) end();
  expect(await Promise.all(others)).toEqual([30, 30, 30]);
  expect(turns).toBeGreaterThan(4);
  expect(atlas.status.measuredAt).not.toBe(measuredAt);
  expect(atlas.view).toMatchObject(EXPECTED);
});

test("it waits while a session is busy, and a cancel keeps the old atlas", async () => {
  const before = atlas.status.measuredAt;
  const abort = new AbortController();
  const constraint = { mask: () => new Promise<undefined>(() => {}), accept() {} };
  await service.submit({ prompt: [1], maxTokens: 1, constraint, signal: abort.signal });
  expect(await (await call("/dashboard/atlas", "POST")).json()).toMatchObject({ state: "waiting", done: 0 });
  const cancelled = await (await call("/dashboard/atlas", "DELETE")).json();
  abort.abort();
  expect(cancelled).toMatchObject({ state: "idle", measuredAt: before, problem: null });

  const end = service.onStep(() => void atlas.cancel());
  await atlas.measure();
  end();
  expect(atlas.status).toMatchObject({ state: "idle", done: 0, measuredAt: before, problem: null });
  await vi.waitUntil(() => service.status().scheduler.active === 0, 60_000);
});

test("a saved atlas is used only for the same weights and routing, and only if it is whole", () => {
  const log = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  expect(reopened().view).toEqual(atlas.view);
  expect(reopened({ quant: "int8" }).view).toBeNull();
  const whole = readFileSync(atlas.file.path, "utf8");
  const damages = [
    [whole.slice(0, 200), "damaged"],
    [whole.replace('"routed": "', '"routed": "0 '), "damaged"],
    [whole.replace('"routed": "', '"routed": "99'), "damaged"],
    [whole.replace('"version": 1', '"version": 2'), "newer"],
    [whole.replace('"model": "', '"model": "0'), "another model"],
  ] as const;
  for (const [text, cause] of damages) {
    writeFileSync(atlas.file.path, text);
    expect(reopened().view).toBeNull();
    expect(log).toHaveBeenLastCalledWith(expect.stringContaining(cause));
  }
  log.mockRestore();
  writeFileSync(atlas.file.path, whole);
  utimesSync(join(service.checkpoint.folder, WEIGHTS), 1, 1);
  expect(reopened().view).toBeNull();
});

test("chance alone gives almost no expert a topic, however unequal the topics' sizes", () => {
  const counts = [60, 150, 150, 200, 200, 400].map((tokens, seed) => {
    const routed = new Uint32Array(2000);
    for (const word of new RandomBytes(seed, "routes").words(tokens * 60)) routed[word % 2000]++;
    return { name: String(seed), tokens, routed };
  });
  counts[1].routed[0] = 40;
  const { topic } = atlasOf(counts);
  expect(topic[0]).toBe(1);
  expect(topic.filter((own) => own >= 0).length).toBeLessThan(10);
  expect(topic).toContain(UNCERTAIN);
});

test("the speed leaves out the pause between replies, and follows a model that takes seconds over a token", () => {
  const meter = new SpeedMeter();
  for (const time of [1000, 1100, 1200]) meter.token(time);
  expect(meter.read(2000).now).toBe(10);
  expect(meter.read(2000).seconds.slice(-2)).toEqual([0, 3]);
  meter.pause();
  expect(meter.read(2000).now).toBeNull();
  for (const time of [70_000, 75_000]) meter.token(time);
  expect(meter.read(76_000).now).toBe(0.2);
  expect(meter.read(76_000).seconds.filter(Boolean)).toEqual([1, 1]);
});

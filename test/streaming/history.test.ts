import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { keyedFields } from "../../launcher/engine/frames.ts";
import { Telemetry } from "../../launcher/engine/telemetry.ts";
import { scratchFolder } from "../support/commands.ts";
import { answer, type Flags, host, makeModel, randomIds, type Served, serve, submitFrame } from "../support/engines.ts";
import { countsIn, fnv1a, recordsIn, routesIn, textOf } from "./histories.ts";

const scratch = scratchFolder();
const set = ["num_experts=12", "num_experts_per_tok=2", "num_hidden_layers=2"];
const model = await makeModel(scratch, join(host.oracles, "olmoe/plain"), { set });
const prompt = randomIds(model, 9);
const greedy = await answer(model, {}, prompt);
const HEADER = [
  [-1, 2, 12],
  [-2, 1, 3841822045],
];

function places(records?: number[][]) {
  const folder = mkdtempSync(join(scratch, "usage-"));
  const usage = join(folder, ".coli_usage");
  if (records) writeFileSync(usage, textOf(records));
  return { folder, usage, spare: join(`${folder}-state`, "of coli", "spare") };
}

const keptRoutes = (served: Served) => Number(keyedFields(served.last).picks);

/** Answers how many routes the engine made. */
function turns(flags: Flags, count = 1): Promise<number> {
  return serve(model, flags, async (served) => {
    for (let turn = 0; turn < count; turn++) expect(await served.answer(prompt)).toEqual(greedy);
    return keptRoutes(served);
  });
}

describe("the history", () => {
  it("is on disk when each turn ends, and grows from run to run", async () => {
    const { folder, usage } = places();
    const first = await serve(model, { usage }, async (served) => {
      for (const seed of [1, 2]) {
        await served.answer(randomIds(model, 7, seed));
        expect(routesIn(usage)).toBe(keptRoutes(served));
      }
      return keptRoutes(served);
    });
    expect(first + (await turns({ usage }))).toBe(routesIn(usage));
    expect(recordsIn(usage).slice(0, 2)).toEqual(HEADER);
    expect(readdirSync(folder).filter((name) => !process.env.COLI_RUNNER || !name.endsWith(".lock"))).toEqual([
      ".coli_usage",
    ]);
  });

  it("has the routes of a cancelled turn, and of one that is killed after a periodic save", async () => {
    const { usage } = places();
    await serve(model, { usage }, async (served) => {
      await served.ask(submitFrame(prompt, { keys: ["step=1"] }));
      expect(existsSync(usage)).toBe(false);
      await served.ask("CANCEL t");
      expect(routesIn(usage)).toBeGreaterThan(0);
    });
    const once = routesIn(usage);
    await serve(model, { usage, "usage-every": 1e-9 }, async (served) => {
      await served.ask(submitFrame(prompt, { keys: ["step=1"] }));
      await served.ask("STOP nothing");
      expect(routesIn(usage)).toBe(2 * once);
    });
  });

  it("decays once a turn, and keeps the row of Colibrì's draft layer", async () => {
    const { usage } = places([...HEADER, [2, 3, 1001], [2, 4, 1]]);
    await turns({ usage, "usage-decay": 0.4, "usage-every": 1e-9 }, 2);
    expect(countsIn(usage).filter(([layer]) => layer === 2)).toEqual([[2, 3, 160]]);
  });

  it("loses no count of engines that run at once", async () => {
    const { usage, spare } = places();
    const routes = await Promise.all(
      [1, 2, 3].map(() => turns({ usage, "usage-spare": spare, "usage-every": 1e-9 }, 8)),
    );
    expect(routesIn(usage)).toBe(3 * routes[0]);
    expect(existsSync(spare)).toBe(false);
  });

  it("stays whole when engines are killed as they save, and their litter goes", async () => {
    const { folder, usage } = places([...HEADER, [0, 0, 1000]]);
    let before = 1000;
    for (const tokens of [2, 3, 5, 8]) {
      const killed = serve(model, { usage, "usage-every": 1e-9 }, async (served) => {
        served.engine.send(submitFrame(prompt, { maxTokens: 180 }));
        for (let token = 0; token < tokens; token++) await served.until(/^DATA /);
        await served.engine.kill();
        throw new Error("killed");
      });
      await expect(killed).rejects.toThrow("killed");
      expect(routesIn(usage)).toBeGreaterThan(before);
      before = routesIn(usage);
    }
    writeFileSync(`${usage}.partial`, "0 0");
    writeFileSync(`${usage}.lock`, "");
    expect(before + (await turns({ usage }))).toBe(routesIn(usage));
    expect(readdirSync(folder).filter((name) => !process.env.COLI_RUNNER || !name.endsWith(".lock"))).toEqual([
      ".coli_usage",
    ]);
  });

  it("goes to the spare while its own file can't be written, and back when it can", async () => {
    const { folder, usage, spare } = places([...HEADER, [0, 0, 1000]]);
    const flags = { usage, "usage-spare": spare, "export-usage": join(folder, "export") };
    // Unlike a read-only folder, this stops root too.
    mkdirSync(`${usage}.partial`);
    const routes = await turns(flags);
    await turns(flags);
    expect([usage, spare, flags["export-usage"]].map(routesIn)).toEqual([1000, 2 * routes, 1000 + 2 * routes]);
    rmSync(`${usage}.partial`, { recursive: true });
    await turns(flags);
    expect([routesIn(usage), existsSync(spare)]).toEqual([1000 + 3 * routes, false]);
  });

  it.for([
    ["damaged", `${textOf(HEADER)}0 1 5\n0 2\0\0`],
    ["another geometry's", textOf([[-1, 2, 13], HEADER[1], [0, 0, 5]])],
    ["another family's", textOf([HEADER[0], [-2, 1, fnv1a("other")], [0, 0, 5]])],
    ["of a later version", textOf([HEADER[0], [-2, 2, 3841822045], [0, 0, 5]])],
    [
      "a larger model's, with no header",
      textOf([
        [0, 0, 5],
        [40, 0, 5],
      ]),
    ],
  ])("is never overwritten if it is %s", async ([, text]) => {
    const { usage, spare } = places();
    writeFileSync(usage, text);
    expect(await turns({ usage, "usage-spare": spare }, 2)).toBe(routesIn(spare));
    expect(readFileSync(usage, "utf8")).toBe(text);
  });
});

describe("pins", () => {
  /** The experts in memory before any prompt, by layer. */
  function resident(flags: Flags): Promise<number[][]> {
    return serve(model, { cap: 4, ...flags }, async (served) => {
      const telemetry = new Telemetry();
      for (const frame of served.greeting) telemetry.take(frame);
      expect(await served.answer(prompt)).toEqual(greedy);
      return [0, 1].map((row) => [...Array(12).keys()].filter((each) => telemetry.experts?.tier(row, each) === "ram"));
    });
  }
  const ranking = (scale: number) =>
    [0, 1].flatMap((layer) => [9, 5, 2, 7].map((expert, rank) => [layer, expert + layer, scale * (4 - rank)]));

  it("load before the handshake, once the history knows enough or when asked", async () => {
    const hottest = [[9], [10]];
    expect(await resident({ usage: places(ranking(250)).usage, pin: "known" })).toEqual(hottest);
    expect(await resident({ usage: places(ranking(249)).usage, pin: "known" })).toEqual([[], []]);
    expect(await resident({ usage: places(ranking(1)).usage, pin: "always" })).toEqual(hottest);
    expect(await resident({ usage: places(ranking(250)).usage })).toEqual([[], []]);
  });

  it("may follow another family's file, whose counts stay out of the history", async () => {
    const [from, own] = [places([HEADER[0], [-2, 1, 7], ...ranking(1e6)]), places([[0, 0, 1e5]])];
    const pinned = await resident({ usage: own.usage, pin: "always", "pin-from": from.usage, "pin-bytes": 1e12 });
    expect(pinned).toEqual([
      [2, 5, 9],
      [3, 6, 10],
    ]);
    expect(routesIn(own.usage)).toBe(1e5 + (await turns({})));
  });

  it("are chosen again after so many tokens", () =>
    serve(model, { cap: 4, repin: 10 }, async (served) => {
      for (const pinned of ["0", "2"]) {
        expect(await served.answer(prompt)).toEqual(greedy);
        expect(keyedFields(served.last).pinned).toBe(pinned);
      }
    }));
});

// The history as users meet it, through coli.
import { existsSync, lstatSync, mkdtempSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { planModel } from "../../launcher/model/plan.ts";
import type { Settings } from "../../launcher/settings.ts";
import { historyFlags } from "../../launcher/streaming/history-flags.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { copyOf } from "../support/checkpoints.ts";
import { coli, refusal, scratchFolder } from "../support/commands.ts";
import { host, makeModel } from "../support/engines.ts";
import { routesIn } from "./histories.ts";

const scratch = scratchFolder();
const model = await makeModel(scratch, join(host.oracles, "olmoe/plain"));
const dense = await makeModel(scratch, casesOf(host.oracles, "llama")[0]);

function setUp(history?: string) {
  const [folder, state] = [copyOf(model.folder), mkdtempSync(join(scratch, "state-"))];
  const own = join(folder, ".coli_usage");
  if (history) writeFileSync(own, history);
  const run = async (variables = {}, ...flags: unknown[]) => {
    const env = { COLI_USAGE: "", XDG_STATE_HOME: state, ...variables };
    const words = ["run", "--model", folder, "--ids", "1,2,3", "--ngen", 3, "--ignore-eos", "--json", ...flags];
    const { status, stdout, stderr } = await coli(words, { env });
    expect(status, stderr).toBe(0);
    return { ...JSON.parse(stdout).stats, stderr };
  };
  return { folder, state, own, run };
}

describe.concurrent("coli run", () => {
  it("learns in the model's folder and pins by itself, and exports even with USAGE_SAVE=0", async () => {
    const { folder, state, own, run } = setUp("\ufeff0 1 5000\r\n");
    const { picks, tiers, stderr } = await run({}, "--cap", 2);
    expect([routesIn(own), tiers.pinned, stderr]).toEqual([5000 + picks, 1, ""]);
    expect(existsSync(join(state, "coli/usage"))).toBe(false);
    const STATS = join(folder, "new folder", "stats.txt");
    const trimmed = await run({ USAGE_SAVE: "0", STATS, TOPK: "1" });
    expect([own, STATS].map(routesIn)).toEqual([5000 + picks, 5000 + picks + trimmed.picks - trimmed.trimmed]);
    expect(trimmed.stderr).toContain(`Trimmed ${trimmed.trimmed} of ${trimmed.picks} routes`);
  });

  it("says once that a history is damaged, and learns in the user's state folder", async () => {
    const { state, own, run } = setUp("0 1 5\nnonsense\n");
    const { picks, stderr } = await run();
    const spare = join(state, "coli/usage", readdirSync(join(state, "coli/usage"))[0]);
    expect(stderr.trim().split("\n")).toEqual([expect.stringContaining(`${own} is damaged: line 2`)]);
    expect(stderr).toContain(spare);
    expect((await run({ PIN: "auto" }, "--cap", 2)).tiers.pinned).toBeGreaterThan(0);
    expect([routesIn(spare), readFileSync(own, "utf8")]).toEqual([2 * picks, "0 1 5\nnonsense\n"]);
  });

  it("follows COLI_USAGE, through a link to a file that isn't there yet", async () => {
    const { state, own, run } = setUp();
    const [COLI_USAGE, target] = [join(state, "link"), join(state, "my history")];
    symlinkSync("my history", COLI_USAGE);
    expect((await run({ COLI_USAGE })).picks).toBe(routesIn(target));
    expect([lstatSync(COLI_USAGE).isSymbolicLink(), existsSync(own)]).toEqual([true, false]);
  });

  it("goes on when COLI_USAGE and PIN lead nowhere", async () => {
    const { folder, run } = setUp();
    const { stderr } = await run(
      { COLI_USAGE: join(folder, "config.json", "x"), PIN: join(folder, "absent") },
      "--cap",
      2,
    );
    expect(stderr).toMatch(/^There is no file .*absent\. --pin.*\r?\nCannot write .*x: .* new counts go to /);
  });

  it("refuses an export that it can't write before it runs", async () => {
    const words = ["run", "--model", model.folder, "--ids", 1, "--export-usage", scratch];
    expect(await refusal(coli(words))).toMatch(/--export-usage \(STATS\) cannot write .*not a regular file/);
  });
});

describe("settings", () => {
  function translate(settings: Settings, { folder, ...rest } = model) {
    const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
    const flags = historyFlags(folder, planModel({ folder, ...rest }, settings, false), settings);
    const said = write.mock.calls.join("");
    write.mockRestore();
    return { flags, said };
  }

  it("give checks, measurements and dense models no history, and say so", () => {
    expect(translate({ cap: 2 })).toEqual({ flags: {}, said: "" });
    expect(translate({ pin: "auto" })).toEqual({
      flags: {},
      said: expect.stringMatching(/PIN.*no effect: this command/),
    });
    expect(translate({ learns: true, usage: "x" }, dense)).toEqual({
      flags: {},
      said: expect.stringMatching(/COLI_USAGE.*no experts/),
    });
  });

  it.for([
    [{ repin: 5 }, /REPIN.*all experts are in memory/],
    [{ cap: 1, pinGb: 1 }, /PIN_GB.*only slot/],
    [{ cap: 2, pinGb: 1, autopin: false }, /PIN_GB.*AUTOPIN/],
    [{ cap: 2, pin: "auto" }, /PIN.*no history yet/],
    [{ usageSave: false, usageDecay: 0.5 }, /COLI_USAGE_DECAY.*not saved/],
  ] as const)("%j has no effect, and says why", ([settings, cause]) => {
    expect(translate({ learns: true, ...settings }).said).toMatch(cause);
  });

  it("size the pins, and take stats.txt for PIN=auto where there is no history", () => {
    const { folder } = setUp();
    writeFileSync(join(folder, "stats.txt"), "0 0 1\n");
    const { flags } = translate({ learns: true, cap: 2, pin: "AUTO", pinGb: 0.5 }, { ...model, folder });
    expect(flags).toMatchObject({ pin: "always", "pin-from": join(folder, "stats.txt"), "pin-bytes": 5e8 });
  });
});

// Reads through a file's copies, from several threads, with faults on the way.
import { mkdtempSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { RandomBytes } from "../../launcher/synth/random.ts";
import { execute, ROOT, scratchFolder } from "../support/commands.ts";

const scratch = scratchFolder();
const program = join(scratch, "copies");
const content = new RandomBytes(1, "file").words(50_000);

async function read(drives: [weight: number, fault: string][], how = "buffered", weights = "given") {
  const folder = mkdtempSync(join(scratch, "drives-"));
  const words = drives.flatMap((drive, index) => {
    const path = join(folder, `copy${index}`);
    writeFileSync(path, content);
    utimesSync(path, 1e9, 1e9); // file times are coarse
    return [path, ...drive];
  });
  const { status, stdout, stderr } = await execute(program, [weights, how, ...words]);
  expect(status, stderr).toBe(0);
  expect(stdout).toMatch(/^wrong=0 /);
  const numbers = (key: string) => new RegExp(` ${key}=(\\S+)`).exec(stdout)[1].split(",").map(Number);
  const total = numbers("drive_bytes").reduce((a, b) => a + b);
  return {
    failed: numbers("failed")[0],
    shares: numbers("drive_bytes").map((bytes) => bytes / total),
    setAside: numbers("drive_failures"),
    warnings: stderr.split("\n").filter(Boolean),
    error: stdout.split("\n")[1],
  };
}

describe.runIf(process.platform === "linux")("a file with copies", () => {
  beforeAll(async () => {
    const base = join(ROOT, "native/runtime/base");
    const sources = readdirSync(base).flatMap((name) => (name.endsWith(".c") ? join(base, name) : []));
    const flags = ["-D_GNU_SOURCE", "-Inative", "-Igenerated/native", "-pthread", "-Wl,--wrap=coli_handle_read"];
    const own = ["test/streaming/copies.c", "native/runtime/storage/drives.c"];
    const { status, stderr } = await execute(process.env.CC ?? "cc", [...flags, "-o", program, ...own, ...sources]);
    expect(status, stderr).toBe(0);
  });

  it.for(["buffered", "direct"])("splits %s reads by weight", async (how) => {
    const { shares, failed, warnings } = await read(
      [6, 3, 0, 1].map((weight) => [weight, "none"]),
      how,
    );
    expect({ failed, warnings }).toEqual({ failed: 0, warnings: [] });
    expect(shares).toEqual([expect.closeTo(0.6, 1.5), expect.closeTo(0.3, 1.5), 0, expect.closeTo(0.1, 1.5)]);
  });

  it("passes a measured drive by while its queue is long, but keeps to given weights", async () => {
    const drives = [
      [3, "backlog"],
      [1, "none"],
    ];
    expect((await read(drives, "buffered", "measured")).shares).toEqual([0, 1]);
    expect((await read(drives)).shares[0]).toBeCloseTo(0.75, 1.5);
  });

  it.for([
    ["none", "eio", "Input/output error"],
    ["none", "cut", "is truncated|was changed"],
    ["none", "rewritten", "is truncated|was changed"],
    ["none", "removed", "was changed or removed"],
    ["eio", "none", "Input/output error"],
    ["cut", "none", "is truncated"],
  ])("falls back, and says so once: the file %s, its mirror %s", async ([own, mirror, cause]) => {
    for (const [how, weights] of [
      ["buffered", "given"],
      ["direct", "measured"],
    ]) {
      const { failed, warnings, setAside } = await read(
        [
          [1, own],
          [1, mirror],
        ],
        how,
        weights,
      );
      expect({ failed, setAside }).toEqual({ failed: 0, setAside: own === "none" ? [0, 1] : [1, 0] });
      expect(warnings).toEqual([expect.stringMatching(new RegExp(`^Warning: falling back from .*(${cause})`))]);
    }
  });

  it("falls back on a copy of weight 0, and on one that failed before", async () => {
    expect(
      await read([
        [1, "eio"],
        [1, "eio"],
        [0, "none"],
      ]),
    ).toMatchObject({ failed: 0, setAside: [1, 1, 0] });
    // At most the read that meets the blip itself finds both broken.
    expect(
      (
        await read([
          [1, "blip"],
          [1, "eio"],
        ])
      ).failed,
    ).toBeLessThanOrEqual(1);
  });

  it("fails with both causes when no copy is left", async () => {
    const { failed, error } = await read([
      [1, "eio"],
      [1, "cut"],
    ]);
    expect(failed).toBeGreaterThan(0);
    expect(error).toMatch(/copy0: Input\/output error\. Its mirrors failed too: .*copy1 (is truncated|was changed)/);
  });
});

// The direct read of runtime/base/os.h, by itself.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { RandomBytes } from "../../launcher/synth/random.ts";
import { execute, ROOT, scratchFolder } from "../support/commands.ts";
import { allowsDirectReads } from "./direct-reads.ts";

const scratch = scratchFolder();
const program = join(scratch, "direct-read");

beforeAll(async () => {
  const base = join(ROOT, "native/runtime/base");
  const sources = readdirSync(base).flatMap((name) => (name.endsWith(".c") ? join(base, name) : []));
  const flags = ["-O1", "-D_GNU_SOURCE", "-Inative", "-Igenerated/native", "-pthread", "-o", program];
  const { status, stderr } = await execute(process.env.CC ?? "cc", [...flags, "test/engine/direct-read.c", ...sources]);
  expect(status, stderr).toBe(0);
});

async function readAllWays(path: string): Promise<string> {
  const { status, stdout } = await execute(program, [path, readFileSync(path).length]);
  expect(status).toBe(0);
  expect(stdout).toContain(`${path} is truncated.`);
  return stdout;
}

it.for([100, 8 * 4096, 2_500_004])("reads any range of %i bytes to any address, and no byte more", async (size) => {
  const path = join(scratch, `${size}.bin`);
  writeFileSync(path, new RandomBytes(size, "file").words(size / 4));
  const report = await readAllWays(path);
  expect(report).toMatch(allowsDirectReads(path) ? /^wrong=0 failed=0 buffered=0 direct=[1-9]/ : /^wrong=0 failed=0 /);
});

it.runIf(process.platform === "linux")("reads through the cache where the file system refuses", async () => {
  expect(await readAllWays("/proc/version")).toMatch(/^wrong=0 failed=0 buffered=[1-9]\d* direct=0\n/);
});

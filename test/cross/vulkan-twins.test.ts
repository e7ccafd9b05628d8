// The twins of a whole token against the portable kernels, on the kernel table's rows.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { TWINS } from "../../codegen/emit/whole-token.ts";
import { families } from "../../generated/launcher/dispatch.ts";
import type { FamilyEntry } from "../../launcher/family-table.ts";
import { execute, ROOT, scratchFolder } from "../support/commands.ts";
import { host } from "../support/engines.ts";
import { vulkanEnvironment } from "../support/vulkan.ts";

const scratch = scratchFolder();
const program = join(scratch, "twins");
/** They only pass addresses on to the matrix shaders, which vulkan-products.test.ts takes through every format. */
const THIN = ["coli_linear", "coli_gated"];
const kernels = [...TWINS].filter((kernel) => !THIN.includes(kernel));

async function buildRunner(): Promise<void> {
  const library = join(await host.engine(families[0] as FamilyEntry), "../../native/libcoli_core.a");
  const rows = readdirSync(join(ROOT, "native/kernels"), { recursive: true, encoding: "utf8" })
    .map((path) => join(ROOT, "native/kernels", path))
    .filter(
      (path) =>
        path.endsWith(".cases.c") &&
        kernels.some((kernel) => readFileSync(path, "utf8").includes(`COLI_CASES(${kernel},`)),
    );
  const flags = ["-Inative", "-Igenerated/native", "-D_GNU_SOURCE"];
  if (process.env.COLI_SANITIZE) flags.push("-fsanitize=address,undefined");
  const compile = async (args: string[]) => {
    const { status, stderr } = await execute(process.env.CC ?? "cc", [...flags, ...args]);
    expect(status, stderr).toBe(0);
  };
  const onDevice = ["-DCOLI_ISA=portable", "-include", "test/twins/on-device.h"];
  await compile([...onDevice, "-r", "-o", `${program}.o`, ...rows]);
  const runner = ["trial", "values", "stored", "judge"].map((name) => `native/cases/${name}.c`);
  const twins = kernels.map((kernel) => `-Wl,--require-defined=${kernel}_vulkan`);
  const sources = ["test/twins/main.c", ...runner, `${program}.o`];
  await compile(["-o", program, ...sources, ...twins, library, "-pthread", "-lm", "-ldl"]);
}

it("gives every row the portable kernel's results", async () => {
  await buildRunner();
  const { status, stdout, stderr } = await execute(program, kernels, { root: scratch, env: vulkanEnvironment() });
  expect(status, stderr).toBe(0);
  const lines = stdout.trimEnd().split("\n");
  expect(lines.filter((line) => !line.endsWith('"problem":""}'))).toEqual([]);
  expect([...new Set(lines.map((line) => JSON.parse(line).kernel))]).toEqual(kernels);
});

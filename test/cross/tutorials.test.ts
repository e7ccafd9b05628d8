// Follows each tutorial in a project that has just installed the package.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { execute, ROOT, scratchFolder } from "../support/commands.ts";
import { installedProject } from "../support/project.ts";
import { put, read } from "../support/workspace.ts";

const scratch = scratchFolder();
const tutorials = readdirSync(join(ROOT, "docs")).filter((name) => name.startsWith("tutorial-"));

test.each(tutorials)("every step of %s works", { timeout: 900_000 }, async (name) => {
  const root = await installedProject(scratch);
  let commands = 0;
  for (const [, fence, text] of read(ROOT, `docs/${name}`).matchAll(/^```(.*)\n([\s\S]*?)^```$/gm)) {
    const file = /\bfile=(\S+)/.exec(fence)?.[1];
    if (file) put(root, file, text);
    if (fence !== "sh") continue;
    const { status, stdout, stderr } = await execute("bash", ["-eo", "pipefail", "-c", text], { root });
    expect(status, `${text}\n${stdout}\n${stderr}`).toBe(0);
    commands++;
  }
  expect(commands).toBeGreaterThan(1);
});

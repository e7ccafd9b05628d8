import { expect, test } from "vitest";
import { capture } from "../../workspace/shell.ts";
import { scratchFolder } from "../support/commands.ts";
import { put } from "../support/workspace.ts";

const home = scratchFolder();

test("a captured command's output has nothing of ~/.bashrc in it", async () => {
  put(home, ".bashrc", "echo Welcome\n");
  const { stdout } = await capture({ env: { PATH: process.env.PATH, HOME: home } })`echo ours`;
  expect(stdout).toBe("ours\n");
});

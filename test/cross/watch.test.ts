import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { coli, refusal, scratchFolder } from "../support/commands.ts";
import { put, read, replace, smallWorkspace } from "../support/workspace.ts";

const FILE = "families/olmoe.ts";
const scratch = scratchFolder();

test("watching follows one family through a wrong edit, a broken one and the repair", async () => {
  const root = await smallWorkspace(scratch, ["llama", "olmoe"]);
  expect(await refusal(coli(["build", "--watch", "--family", "quokka"], { root }))).toContain('no family "quokka"');
  expect(await refusal(coli(["build", "--watch", "--json"], { root }), 2)).toContain("--json");

  const child = spawn("sh", ["-c", "exec node bin/coli.js build --watch 2>&1"], { cwd: root });
  onTestFinished(() => void child.kill());
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const nextRound = async () => {
    let text = "";
    while (!text.includes("Watching for changes")) {
      const { value, done } = await lines.next();
      expect(done, text).toBeFalsy();
      text += `${value}\n`;
    }
    return text;
  };
  expect(await nextRound()).toContain("Built every family");

  const original = read(root, FILE);
  replace(root, FILE, "renormalise: c.renormalise", "renormalise: c.renormalise.not()");
  const wrong = await nextRound();
  expect(wrong).toMatch(/FAIL .*olmoe.*Failed in/s);
  expect(wrong).not.toContain("llama");
  replace(root, FILE, "kvHeads: c", "kvHead: c");
  expect(await nextRound()).toMatch(/kvHead: is not an option.*Failed in/s);
  put(root, FILE, original);
  expect(await nextRound()).toMatch(/ok .*olmoe.*Verified olmoe in/s);
});

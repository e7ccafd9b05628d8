import { Option } from "commander";
import { expect, test } from "vitest";
import { launcherProgram } from "../../launcher/cli.ts";
import { completionScripts } from "../../launcher/completions/index.ts";
import { workspaceHost } from "../../workspace/host.ts";
import { execute, ROOT, scratchFolder } from "../support/commands.ts";
import { put } from "../support/workspace.ts";

const scratch = scratchFolder();
const AWKWARD = 'it\'s "$(echo x)" `y` [a:b] ‘c’ \\';
const program = launcherProgram(workspaceHost(ROOT));
program
  .command("novel")
  .description(AWKWARD)
  .addOption(new Option("--mood <NAME>", AWKWARD).choices(["calm", AWKWARD]));
const scripts = completionScripts(program, ["quokka", "wombat"]);
put(scratch, "coli.bash", scripts["coli.bash"]);
put(scratch, "my model/config.json", "{}");

async function complete(...words: string[]) {
  const script = `set -u; source coli.bash; COMP_WORDS=(coli "$@"); COMP_CWORD=$#; _coli
    for word in \${COMPREPLY[@]+"\${COMPREPLY[@]}"}; do printf '%s\\n' "$word"; done`;
  const result = await execute("bash", ["-c", script, "bash", ...words], { root: scratch });
  expect(result).toMatchObject({ status: 0, stderr: "" });
  return result.stdout.split("\n").filter(Boolean);
}

test("bash offers every command of the program", async () => {
  expect(await complete("")).toEqual([...program.commands.map((command) => command.name()), "help"]);
});

test.each([
  [["ve"], ["verify"]],
  [["--v"], ["--version"]],
  [["help", "no"], ["novel"]],
  [["run", "--max"], ["--max-tokens"]],
  [["run", "--ngen"], []],
  [["run", "--ctx", ""], []],
  [["run", ""], []],
  [
    ["run", "--quant", ""],
    ["int4", "int8"],
  ],
  [["run", "--quant", "=", "int8"], ["int8"]],
  [
    ["verify", "--json", "--family", ""],
    ["quokka", "wombat"],
  ],
  [["run", "--model", "m"], ["my\\ model"]],
  [["convert", "--out", ""], ["my\\ model"]],
  [["verify", ""], ["my\\ model"]],
  [
    ["novel", "--mood", ""],
    ["calm", AWKWARD],
  ],
  [["unknown", "-"], []],
])("bash completes %j", async (words, expected) => {
  expect(await complete(...words)).toEqual(expected);
});

test("the other shells get descriptions in their own quoting", () => {
  expect(scripts._coli).toContain("[it'\\''s \"$(echo x)\" `y` \\[a\\:b\\] ‘c’ \\\\]");
  expect(scripts["coli.fish"]).toContain("-d 'it\\'s \"$(echo x)\" `y` [a:b] ‘c’ \\\\'");
  expect(scripts["coli.ps1"]).toContain("Tip = 'it''s \"$(echo x)\" `y` [a:b] ‘‘c’’ \\'");
});

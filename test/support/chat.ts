// `coli chat`, with something on its stdin.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { commandEnvironment, ROOT } from "./commands.ts";

export function start(command: string, args: unknown[], env: Record<string, string>) {
  const child = spawn(command, args.map(String), { cwd: ROOT, env: commandEnvironment(env) });
  const seen = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const)
    child[name].setEncoding("utf8").on("data", (text) => (seen[name] += text));
  const ended = once(child, "close").then(([status]) => ({ status, ...seen }));
  let read = 0;
  /** Waits for more output that matches. */
  async function until(pattern: RegExp) {
    for (let match = null; ; ) {
      match = pattern.exec(seen.stdout.slice(read));
      if (match) read += match.index + match[0].length;
      if (match) return match;
      if (await Promise.race([once(child.stdout, "data").then(() => false), ended]))
        throw new Error(`No ${pattern} in ${seen.stdout.slice(read)}${seen.stderr}`);
    }
  }
  return { child, ended, until };
}

export function chat(input: string, flags: unknown[], env: Record<string, string>) {
  const { child, ended } = start(process.execPath, ["bin/coli.js", "chat", ...flags], env);
  child.stdin.end(input);
  return ended;
}

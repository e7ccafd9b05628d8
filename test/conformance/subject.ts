// One family's tiny chat model, and the unpacked archive's commands on it. Every engine start is written down.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { extract } from "tar";
import { afterAll, expect } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { hostPlatform } from "../../launcher/families.ts";
import { version } from "../../package.json";
import { commandEnvironment, json, ROOT, scratchFolder } from "../support/commands.ts";
import { chatModel, configOf } from "../support/gateway.ts";

const scratch = scratchFolder();
const name = `coli-${version}-snapshot-${hostPlatform()}`;
const file = join(ROOT, "dist", `${name}.tar.gz`);
if (!existsSync(file)) throw new Error(`${file} is missing. Run \`npm start\` first.`);
await extract({ file, cwd: scratch });
export const ARCHIVE = realpathSync(join(scratch, name));

// COLI_RUNNER takes no path with a space.
const recorder = join(mkdtempSync(join(tmpdir(), "coli-recorder-")), "record");
writeFileSync(recorder, '#!/bin/sh\necho "$1" >> "$STARTED"\nexec "$@"\n', { mode: 0o755 });
afterAll(() => rmSync(join(recorder, ".."), { recursive: true }));

export const PROMPT = Array.from({ length: 60 }, (_, at) => (at * 37 + 11) % 250);
export const TOKENS = 6;

/** It offers thinking and tools to every family, so that only the descriptor decides. */
function offerEverything(folder: string, { chat, replies = {} }) {
  const path = join(folder, "chat_template.jinja");
  if (chat) return rmSync(path);
  const { open = "<think>", switch: { variable = "enable_thinking", on = true } = {} } = replies.thinking ?? {};
  const opening = `{% if ${variable} == ${JSON.stringify(on)} %}${open}{% endif %}`;
  writeFileSync(path, readFileSync(path, "utf8").replace(/\{% if enable_thinking %\}.*?\{% endif %\}/s, opening));
  appendFileSync(path, `{# ${replies.tools?.[0]?.when ?? ""} #}`);
}

export async function subjectOf(row) {
  const family = families.find(({ id }) => id === row.id);
  // Each byte is a token, so some templates are long.
  const longer = readFileSync(configOf(row.id), "utf8").includes("max_position_embeddings");
  const folder = await chatModel(scratch, row.id, longer ? ["max_position_embeddings=2048"] : []);
  offerEverything(folder, family);
  const home = mkdtempSync(join(scratch, "home-"));
  const started = join(home, "started");
  const places = { COLI_RUNNER: recorder, STARTED: started, XDG_STATE_HOME: home, COLI_CACHE_DIR: home, KVSAVE: "0" };

  function launch(args, env = {}, program = join(ARCHIVE, "bin/coli")) {
    const options = { cwd: home, env: commandEnvironment({ COLI_MODEL: folder, ...places, ...env }) };
    const child = spawn(program, args.map(String), options);
    return { child, stderr: text(child.stderr), exited: once(child, "close").then(([status]) => status) };
  }

  async function coli(args, { env = {}, input = "", program = undefined } = {}) {
    const { child, stderr, exited } = launch(args, env, program);
    child.stdin.end(input);
    return { stdout: await text(child.stdout), stderr: await stderr, status: await exited };
  }

  const servers = [];

  /** It ends with the check. */
  async function server(command = "serve", flags = [], env = {}) {
    const { child, stderr, exited } = launch([command, "--port", 0, "--json", ...flags], env);
    const stop = () => {
      child.kill();
      return exited;
    };
    servers.push(stop);
    const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
    if (!line) throw new Error(await stderr);
    const { url, model } = JSON.parse(line);
    const post = async (path, body) => {
      const response = await fetch(url + path, { method: "POST", body: JSON.stringify({ model, ...body }) });
      return { status: response.status, ...(await response.json()) };
    };
    const asked = { temperature: 0, max_tokens: TOKENS };
    return {
      url,
      exited,
      stop,
      post,
      get: async (path) => (await fetch(url + path)).json(),
      complete: (prompt, more = {}) => post("/v1/completions", { prompt, ...asked, ...more }),
      chat: (more = {}) =>
        post("/v1/chat/completions", { messages: [{ role: "user", content: "Hi" }], ...asked, ...more }),
    };
  }

  const run = (flags = [], env = {}) => coli(["run", "--ids", PROMPT, "--ngen", TOKENS, "--json", ...flags], { env });
  const greedy = await json(run());
  const engine = join(ARCHIVE, "libexec", row.binary);
  return {
    row,
    family,
    folder,
    home,
    engine,
    greedy,
    coli,
    run,
    server,
    /** Runs a check, which may start this family's engine and no other. Answers how many it started. */
    async watching(check): Promise<number> {
      writeFileSync(started, "");
      try {
        await check();
      } finally {
        for (const stop of servers.splice(0)) await stop();
      }
      const executables = readFileSync(started, "utf8").split("\n").filter(Boolean);
      expect(executables.filter((path) => path !== engine)).toEqual([]);
      return executables.length;
    },
  };
}

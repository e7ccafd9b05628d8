// `coli chat`, `coli serve` and `coli stop` together, on registries of the tests' own.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { chat, start } from "../support/chat.ts";
import { coli, json, refusal, scratchFolder } from "../support/commands.ts";
import { scriptedModel, startGateway } from "../support/gateway.ts";

const scratch = scratchFolder();
let model: string;
beforeAll(async () => {
  model = await scriptedModel(scratch);
});

const ownState = () => ({ COLI_MODEL: model, XDG_STATE_HOME: mkdtempSync(join(scratch, "state-")) });

it("attaches to the registry's server for its model, which `coli stop` then ends with its engine", async () => {
  const env = ownState();
  const server = await startGateway(model, ["--api-key", "secret"], { env });
  try {
    const [found, named, keyless] = await Promise.all([
      chat("hello\nx\n:more\n", ["--api-key", "secret", "--max-tokens", 4], env),
      chat("hi\n", ["--attach", `${server.url}/v1/`, "--think"], { ...ownState(), COLI_API_KEY: "secret" }),
      chat("", [], env),
    ]);
    expect(found.stdout).toBe("Hello, world! Ça va?\nla la la la \nla la la la \n");
    expect(found.stderr).toContain(`Using the server at ${server.url}`);
    expect(named).toMatchObject({
      stdout: "It is four.\n",
      stderr: expect.stringContaining("Thinking:\nLet me see."),
    });
    expect(keyless).toMatchObject({ status: 1, stderr: expect.stringContaining("needs a key") });
    expect((await server.get("/health")).scheduler.admitted).toBe(4);

    const { processes } = await json(coli(["stop", "--port", server.port, "--json"], { env }));
    expect(processes.map(({ kind, result }) => `${kind} ${result}`)).toEqual(["server stopped", "engine stopped"]);
    for (const { pid } of processes) expect(() => process.kill(pid, 0)).toThrow("ESRCH");
  } finally {
    await server.stop();
  }
});

it("refuses a flag that a server has decided", async () => {
  expect(await refusal(coli(["chat", "--attach", "x", "--ctx", 8]), 2)).toContain("Give --ctx to `coli serve`");
});

it("`coli stop` ends a chat that waits for its next line", async () => {
  const env = ownState();
  const { child, until, ended } = start(process.execPath, ["bin/coli.js", "chat"], env);
  try {
    child.stdin.write("hello\n");
    await until(/va\?\n/);
    const { processes } = await json(coli(["stop", "--json"], { env }));
    expect(processes.map(({ kind, result }) => `${kind} ${result}`)).toEqual(["chat stopped", "engine stopped"]);
    expect((await ended).status).toBe(0);
  } finally {
    child.kill();
  }
});

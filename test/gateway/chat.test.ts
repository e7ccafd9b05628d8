import { spawnSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { chat, start } from "../support/chat.ts";
import { scratchFolder } from "../support/commands.ts";
import { host } from "../support/engines.ts";
import { SCRIPTS, scriptedModel } from "../support/gateway.ts";

const scratch = scratchFolder();
let model: string;
beforeAll(async () => {
  model = await scriptedModel(scratch, { ...SCRIPTS, evil: ["\x1b]0;title\x07", "\x1b[2J"] });
  await host.engine(openCheckpoint(await host.families(), model).family);
});

const ownState = () => ({ COLI_MODEL: model, XDG_STATE_HOME: mkdtempSync(join(scratch, "state-")) });

const promptSizes = (stderr: string) =>
  [...stderr.matchAll(/(\d+) prompt tokens, (\d+)/g)].map((match) => match.slice(1).map(Number));

describe.concurrent("coli chat", () => {
  it("answers a pipe line by line, remembers, and goes on or forgets when told", async () => {
    const input = "\uFEFFhello\r\nevil\n:reset\nhello\na\\\nb\n:more\n:q\nsunny\n";
    const { status, stdout, stderr } = await chat(input, ["--max-tokens", 5], ownState());
    const endless = "la ".repeat(5);
    expect(stdout.split("\n")).toEqual([
      "Hello, world! Ça va?",
      "␛]0;title␇␛[2J",
      "Hello, world! Ça va?",
      endless,
      endless,
      "",
    ]);
    const [first, second, afresh, cut, more] = promptSizes(stderr);
    expect(second[0]).toBeGreaterThan(2 * first[0]);
    expect(second[1]).toBeGreaterThan(0);
    expect(afresh[0]).toBe(first[0]);
    expect(more[0]).toBe(cut[0] + endless.length);
    expect([status, stderr]).toEqual([0, expect.stringContaining("cut at 5 tokens")]);
  });

  it("shows thinking apart, and says what to do about a full context", async () => {
    writeFileSync(join(scratch, "notes.txt"), "x".repeat(200));
    const flags = [
      "--think",
      "--ctx",
      64,
      "--system",
      "Be brief.",
      "--stats",
      "off",
      "--file",
      join(scratch, "notes.txt"),
    ];
    const { status, stdout, stderr } = await chat("hi\n:reset\nhi\n", flags, ownState());
    expect(stdout).toBe("It is four.\n");
    expect(stderr).toMatch(
      /^This doesn't fit .*:reset .* --ctx above 64.*\n.*forgotten.*\nThinking:\nLet me see\.\n\n$/,
    );
    expect(status).toBe(1);
  });

  // Only util-linux's `script` has these flags.
  it.skipIf(spawnSync("script", ["--version"]).status !== 0)(
    "on a terminal, Ctrl-C stops only the answer",
    async () => {
      const command = 'exec "$NODE" bin/coli.js chat --ctx 65536 --max-tokens 65000 --threads 1';
      const env = { ...ownState(), NODE: process.execPath, SHELL: "/bin/sh", TERM: "xterm" };
      const { child, ended, until } = start("script", ["-qefc", command, "/dev/null"], env);
      const type = (keys: string, pattern: RegExp) => child.stdin.write(keys) && until(pattern);
      try {
        await until(/\[\?2004h.*> /s);
        await type("go\r", /la la /);
        await type("\x03", /Stopped\. :more goes on.*> /s);
        await type("half a line\x03:reset\rhello\r", /forgotten.*Ça va\?.*> /s);
        await type("\x1b[A\r", /hello.*Ça va\?.*> /s);
        await type("\x1b[200~:q\rhello\x1b[201~", /… .*hello/s);
        await type("\r", /la la /);
        await type("\x03", /Stopped.*> /s);
        child.stdin.write("\x04");
        const { status, stdout } = await ended;
        expect([status, stdout]).toEqual([0, expect.not.stringMatching(/engine|restart/i)]);
        expect(stdout.lastIndexOf("?2004l")).toBeGreaterThan(stdout.lastIndexOf("?2004h"));
      } finally {
        child.kill();
      }
    },
  );
});

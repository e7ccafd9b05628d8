import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { readFrames } from "../../launcher/engine/frames.ts";
import { scratchFolder } from "../support/commands.ts";
import { answerIn, host, makeModel, serve, submitFrame } from "../support/engines.ts";

const ENDLESS = 500_000;
const model = await makeModel(scratchFolder(), join(host.oracles, "olmoe/plain"), {
  set: [`max_position_embeddings=${ENDLESS}`],
});
const native = !process.env.COLI_RUNNER && process.platform !== "win32";

it.runIf(native)("ends a long turn when its parent dies, saves its history and exits", async () => {
  const usage = join(model.folder, "usage");
  const words = [
    await host.engine(model.family),
    "serve",
    "--model",
    model.folder,
    "--ctx",
    `${ENDLESS}`,
    "--threads",
    "1",
    "--usage",
    usage,
  ];
  // The shell is the parent, and we go on reading what the engine writes.
  const parent = spawn("sh", ["-c", '"$@"; exit', "sh", ...words], { stdio: ["pipe", "pipe", "inherit"] });
  parent.stdin.write(`${submitFrame([1, 2], { maxTokens: ENDLESS })}\n`);
  const closed = once(parent, "close");
  let last = "";
  for await (const { fields } of readFrames(parent.stdout)) {
    if (fields[0] === "DATA" && !parent.killed) parent.kill("SIGKILL");
    last = fields.join(" ");
  }
  await closed;
  expect(last).toBe("ERROR t CANCELLED");
  expect(readFileSync(usage, "utf8")).toMatch(/^\d+ \d+ [1-9]\d*$/m);
});

it.runIf(native)("leaves the terminal's Ctrl-C to its parent", () =>
  serve(model, {}, async (served) => {
    process.kill(served.engine.pid as number, "SIGINT");
    expect((await served.answer([1, 2])).ids).toHaveLength(6);
  }),
);

it("finishes a running turn when its input ends", () =>
  serve(model, {}, async (served) => {
    served.engine.send(submitFrame([1, 2], { maxTokens: 150 }));
    served.engine.endInput();
    expect(answerIn(await served.until(/^(DONE|ERROR) /)).ids).toHaveLength(150);
  }));

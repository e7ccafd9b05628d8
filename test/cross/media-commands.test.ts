// Images and audio through `coli run`, `coli chat` and `coli engine`.
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { cells } from "../../launcher/media/media.ts";
import { prepareMedia } from "../../launcher/media/prepare.ts";
import { towerFor } from "../../launcher/model/towers.ts";
import { chat } from "../support/chat.ts";
import { coli, commandEnvironment, json, ROOT, refusal, scratchFolder } from "../support/commands.ts";
import { startGateway } from "../support/gateway.ts";
import { caseModel, mediaCase, mediaChatModel, png } from "../support/media-model.ts";

const scratch = scratchFolder();
const env = { XDG_STATE_HOME: scratch };
const model = await mediaChatModel(scratch, "qwen36");
const { placeholder } = towerFor(model, "image");
const [photo, damaged] = [join(scratch, "été 1.png"), join(scratch, "cut.png")];
writeFileSync(photo, png(48, 32));
writeFileSync(damaged, png(48, 32).subarray(0, 200));
const run = (...flags) => coli(["run", "--model", model.folder, "--ngen", 6, "--json", ...flags]);
const item = await prepareMedia(
  { modality: "image", name: "", bytes: readFileSync(photo) },
  towerFor(model, "image"),
  model.folder,
  2048,
);
const rows = Array(cells(item.layout)).fill(placeholder);

function engineSays(folder: string, parts: (string | Buffer)[]): string {
  const input = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const options = { input, encoding: "latin1", env: commandEnvironment({ SNAP: folder }) };
  return spawnSync(process.execPath, [join(ROOT, "bin/coli-engine.js")], options).stdout;
}
const bytesOfB = (stdout) => [...stdout.matchAll(/^DATA b 1\n(.)\n/gms)].map(([, byte]) => byte.charCodeAt(0));

test("run takes the reference's ids, or one placeholder for each file, in the order of the flags", async () => {
  const { expected, files } = mediaCase("inkling");
  const inkling = await caseModel(scratch, "inkling");
  const holders = ["image", "audio"].map((modality) => towerFor(inkling, modality).placeholder);
  const short = expected.prompt_ids.filter((id, at, all) => !holders.includes(id) || all[at - 1] !== id);
  const flags = ["--ngen", expected.greedy_ids.length, "--exact", "--ignore-eos", "--json"];
  flags.push(...files.flatMap(({ modality, path }) => [`--${modality}`, path]));
  for (const ids of [expected.prompt_ids, short]) {
    const answer = await json(coli(["run", "--model", inkling.folder, "--ids", ids, ...flags]));
    expect(answer).toMatchObject({ prompt_ids: expected.prompt_ids, ids: expected.greedy_ids });
  }
});

test("run puts files ahead of the text, and coli engine answers the same to their patches", async () => {
  const { prompt_ids, ids } = await json(run("--image", photo, "Hi"));
  expect(prompt_ids.join()).toContain([...Buffer.from("user\n["), ...rows, ...Buffer.from("]Hi")].join());

  const prompt = prompt_ids.join(" ");
  const frames = (id, patches) => [
    `IMAGE ${id} ${patches.length} ${item.grid[1]} ${item.grid[2]}\n`,
    patches,
    `\nSUBMIT ${id} 0 ${prompt.length} 6 0 1 ids=1\n${prompt}\n`,
  ];
  const patches = Buffer.from(item.values.buffer);
  const stdout = engineSays(model.folder, [...frames("a", patches.subarray(4)), ...frames("b", patches)]);
  expect(stdout).toMatch(/READY..\nCAPS vision=1\nSTAT .*^ERROR a BAD_IMAGE A patch has/ms);
  expect(bytesOfB(stdout)).toEqual(ids.filter((id) => id < 256));
  expect(stdout).toContain(`DONE b STAT ${ids.length} `);
});

test("coli engine takes the levels of a sound after the prompt", async () => {
  const inkling = await mediaChatModel(scratch, "inkling");
  const { path } = mediaCase("inkling").files.find(({ modality }) => modality === "audio");
  const { prompt_ids, ids } = await json(run("--model", inkling.folder, "--audio", path, "Hi"));
  const file = { modality: "audio", name: "", bytes: readFileSync(path) };
  const levels = Buffer.from(
    Uint8Array.from((await prepareMedia(file, towerFor(inkling, "audio"), inkling.folder, 4096)).values),
  );
  const prompt = prompt_ids.join(" ");
  const frame = (id, audio) => [`SUBMIT ${id} 0 ${prompt.length} 6 0 1 ${audio.length} ids=1\n${prompt}`, audio, "\n"];
  const stdout = engineSays(inkling.folder, [...frame("a", levels.subarray(1)), ...frame("b", levels)]);
  expect(stdout).toMatch(/^ERROR a BAD_REQUEST The audio has/m);
  expect(bytesOfB(stdout)).toEqual(ids.filter((id) => id < 256));
});

test.each([
  [["--image", damaged, "Hi"], /cut\.png/],
  [["--image", scratch, "Hi"], /not a regular file/],
  [["--audio", photo, "Hi"], /été 1\.png.*takes no audio/],
  [["--image", photo, "--ids", "1,2"], /has 0 of the image placeholder/],
])("run refuses %j", async (flags, cause) => {
  expect(await refusal(run(...flags))).toMatch(cause);
});

test("chat attaches files, here and at a server, and goes on after a refused one", async () => {
  const server = await startGateway(model.folder);
  onTestFinished(() => server.stop());
  const input = `Hi\n:audio ${photo}\n:image ${damaged}\nThis\n:image "${photo}"\nAnd this\n`;
  const flags = ["--image", photo, "--ngen", 4, "--temp", 0, "--stats", "full"];
  const own = await chat(input, [...flags, "--model", model.folder], env);
  const attached = await chat(input, [...flags, "--attach", server.url], env);
  for (const { stderr } of [own, attached]) {
    expect(stderr).toMatch(/takes no audio.*no longer attached/s);
    expect(stderr.match(/\d+(?= prompt tokens)/g)).toEqual([
      `${"?user\n[]Hi?\n?assistant\n".length + rows.length}`,
      expect.any(String),
    ]);
  }
  expect(own.stderr).toContain("cut.png");
  expect(attached.stdout).toBe(own.stdout);
});

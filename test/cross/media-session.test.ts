// Images and audio through the in-process API.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { planModel } from "../../launcher/model/plan.ts";
import { Engine } from "../../workspace/api/index.ts";
import { all } from "../support/api.ts";
import { coli, json, scratchFolder } from "../support/commands.ts";
import { mediaCase, mediaChatModel, png } from "../support/media-model.ts";

const scratch = scratchFolder();
vi.stubEnv("COLI_CACHE_DIR", scratch);
const OPTIONS = { ctx: 256, chunk: 4, threads: 1, usage: false };
const SAMPLED = { temperature: 1, seed: 7, stops: [], maxTokens: 8 };
const FLAGS = ["--temp", 1, "--seed", 7, "--ignore-eos", "--ngen", 8, "--json"];
const refused = (message) => ({ code: "refused", message: expect.stringMatching(message) });

const model = await mediaChatModel(scratch, "qwen36");
const engine = await Engine.open(model.folder, OPTIONS);
afterAll(() => engine.close());
const path = join(scratch, "été 1.png");
writeFileSync(path, png(48, 32, 1));
const [photo, other] = [await engine.image(path), await engine.image(png(48, 32, 2))];
const asking = (...content) => engine.encodeChat([{ role: "user", content }]);
const prompt = await asking(photo, "Hi");
const end = prompt.indexOf(photo.ids[0]) + photo.ids.length;

async function fresh(ids: number[]): Promise<number[]> {
  await using session = engine.session();
  return await all(session.generate(ids, { ...SAMPLED, media: [photo, other] }));
}

test("the tokens are those of coli run", async () => {
  const run = await json(coli(["run", "--model", model.folder, "--image", path, "Hi", ...FLAGS]));
  expect([engine.modalities, prompt.length, await fresh(prompt)]).toEqual([["image"], run.prompt_ids.length, run.ids]);
  expect(await engine.decode(prompt)).toContain("[]Hi");
  expect(await asking("H", "i")).toEqual(await engine.encodeChat([{ role: "user", content: "Hi" }]));
});

test("a sound goes beside an image", async () => {
  const { folder } = await mediaChatModel(scratch, "inkling");
  const sound = mediaCase("inkling").files.find(({ modality }) => modality === "audio").path;
  const run = await json(coli(["run", "--model", folder, "--audio", sound, "--image", path, "Hi", ...FLAGS]));
  await using both = await Engine.open(folder, OPTIONS);
  await using session = both.session();
  const media = [await both.audio(readFileSync(sound)), await both.image(path)];
  const ids = await both.encodeChat([{ role: "user", content: [...media, "Hi"] }]);
  expect(await all(session.generate(ids, { ...SAMPLED, media }))).toEqual(run.ids);
  await expect(both.encodeChat([{ role: "user", content: [photo] }])).rejects.toMatchObject(refused(/content\[0\]/));
});

test("the same image is not read again, and another is told apart", async () => {
  await using session = engine.session();
  await session.append(prompt.slice(0, end + 1), { media: [photo] });
  const { passes } = await engine.stats();
  const first = await all(session.generate(prompt, { ...SAMPLED, replace: true, maxTokens: 1 }));
  expect((await engine.stats()).passes - passes).toBeLessThanOrEqual(Math.ceil((prompt.length - end) / 4) + 1);
  const expected = await fresh(prompt);
  expect(first).toEqual(expected.slice(0, 1));
  // Recurrent state can't go back, so this reads the image that the session has kept.
  expect(await all(session.generate(prompt, { ...SAMPLED, replace: true }))).toEqual(expected);
  const swapped = await asking(other, "Hi");
  expect(swapped).not.toEqual(prompt);
  expect(await all(session.generate(swapped, { ...SAMPLED, replace: true, media: [other] }))).toEqual(
    await fresh(swapped),
  );
});

test.each([-1, 0, 2])("a snapshot at %i from an image's end goes on, given the image", async (offset) => {
  await using session = engine.session();
  await using later = engine.session();
  await session.append(prompt.slice(0, end + offset), { media: [photo] });
  await later.restore(await session.snapshot());
  const rest = prompt.slice(end + offset);
  await expect(all(later.generate(rest))).rejects.toMatchObject(refused(/option media/));
  expect(await all(later.generate(rest, { ...SAMPLED, media: [photo] }))).toEqual(await fresh(prompt));
});

test("an abort keeps the input", async () => {
  await using session = engine.session();
  const abort = new AbortController();
  const appended = session.append(prompt, { media: [photo], signal: abort.signal });
  abort.abort(new Error("enough"));
  await expect(appended).rejects.toThrow("enough");
  expect(await all(session.generate([], SAMPLED))).toEqual(await fresh(prompt));
});

test("what is refused is named, and changes nothing", async () => {
  await expect(engine.image(png(48, 32).subarray(0, 200))).rejects.toMatchObject(refused(/The image/));
  await expect(engine.audio(path)).rejects.toMatchObject(refused(/été 1\.png.*takes no audio/));
  await using session = engine.session();
  await expect(all(session.generate(prompt.slice(0, end - 1), { media: [photo] }))).rejects.toMatchObject(
    refused(/cut short/),
  );
  await expect(session.append(prompt, { media: [{ ...photo }] })).rejects.toMatchObject(refused(/media\[0\]/));
  expect(await all(session.generate(prompt, { ...SAMPLED, media: [photo] }))).toEqual(await fresh(prompt));
});

test("a tower that the plan has no room for is refused", async () => {
  const { ram_bytes, tower_bytes } = planModel(model, OPTIONS, true);
  await using tight = await Engine.open(model.folder, {
    ...OPTIONS,
    sessions: 1,
    ram: (ram_bytes + tower_bytes / 2) / 1e9,
  });
  await expect(tight.image(path)).rejects.toMatchObject(refused(/option imageTokens/));
});

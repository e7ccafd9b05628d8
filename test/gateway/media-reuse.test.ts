// What a conversation's images cost from turn to turn, on a recurrent model whose positions depend on them.
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { openConversations } from "../../gateway/text/open.ts";
import { EngineClient } from "../../launcher/engine/client.ts";
import { prepareMedia } from "../../launcher/media/prepare.ts";
import { copyOf } from "../support/checkpoints.ts";
import { scratchFolder } from "../support/commands.ts";
import { mediaChatModel, png } from "../support/media-model.ts";
import { heldJob, serving } from "../support/services.ts";

vi.mock("../../launcher/media/prepare.ts", { spy: true });

const scratch = scratchFolder();
const model = await mediaChatModel(scratch, "qwen36");
const photo = (seed: number) => ({ modality: "image", name: `photo ${seed}`, bytes: png(48, 32, seed) });
const first = (seed = 1) => [{ role: "user", content: [photo(seed), "What?"] }];
const second = (seed = 1) => [
  ...first(seed),
  { role: "assistant", content: "Noise." },
  { role: "user", content: ["And?", photo(3)] },
];

/** `sent` says of each item whether its values went to the engine. */
async function turn(conversations, messages) {
  const started = vi.spyOn(EngineClient.prototype, "start").mockClear();
  vi.mocked(prepareMedia).mockClear();
  const reply = await conversations.chat({ messages, maxTokens: 4, logprobs: 0, ignoreEos: true });
  const scores = [];
  for await (const part of reply) if (part.type === "logprobs") scores.push([part.id, part.logprobs.logprob]);
  const sent = started.mock.calls[0][1].media.map(({ values }) => values.length > 0);
  return { scores, sent, decoded: vi.mocked(prepareMedia).mock.calls.length };
}

const fresh = await serving(model, {}, (service) => turn(openConversations(service), second()));

test("an image is decoded and read once, and another in its place is told apart", async () => {
  expect(fresh).toMatchObject({ decoded: 2, sent: [true, true] });
  await serving(model, { kvSlots: 1, draft: 4 }, async (service) => {
    const conversations = openConversations(service);
    await turn(conversations, first());
    expect(await turn(conversations, second())).toEqual({ scores: fresh.scores, decoded: 1, sent: [false, true] });
    const other = await turn(conversations, second(2));
    expect(other).toMatchObject({ decoded: 1, sent: [true, true] });
    expect(other.scores).not.toEqual(fresh.scores);
  });
});

test("a saved session keeps its images", async () => {
  const saving = { kvSlots: 1, kvSave: true, kvDir: mkdtempSync(join(scratch, "kv-")) };
  await serving(model, saving, (service) => turn(openConversations(service), first()));
  const later = await serving(model, saving, (service) => turn(openConversations(service), second()));
  expect(later).toMatchObject({ scores: fresh.scores, sent: [false, true] });
});

test("nothing is decoded for a full queue, or where images are off", async () => {
  await serving(model, { kvSlots: 1, maxQueue: 0 }, async (service) => {
    const { job, release } = heldJob([1, 2]);
    await service.submit(job);
    await expect(turn(openConversations(service), first())).rejects.toMatchObject({ fault: "queue_full" });
    release();
    const off = openConversations(service, { imageTokens: 0 });
    expect(off.can.modalities).toEqual([]);
    await expect(turn(off, first())).rejects.toThrow(/photo 1.*--image-tokens/);
    expect(prepareMedia).not.toHaveBeenCalled();
    await expect(service.submit({ prompt: [1, -5, 2], maxTokens: 1 })).rejects.toThrow("-5 is out of range");
  });
});

test("a template that leaves an image out is named", async () => {
  await serving(model, {}, async (service) => {
    const folder = copyOf(model.folder);
    writeFileSync(join(folder, "chat_template.jinja"), "{{ messages[0].content }}");
    const conversations = openConversations(Object.create(service, { checkpoint: { value: { ...model, folder } } }));
    await expect(turn(conversations, first())).rejects.toThrow(/chat_template.jinja wrote 0 of the image placeholder/);
  });
});

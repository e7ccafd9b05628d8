// What a session holds of an image, as other models, other sessions and a draft head meet it.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { type Checkpoint, openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { readCase } from "../../launcher/verify/cases.ts";
import { promptOf } from "../../launcher/verify/prompt.ts";
import { copyOf } from "../support/checkpoints.ts";
import { scratchFolder } from "../support/commands.ts";
import { answerIn, type Flags, makeModel, type Served, serve, submitFrame } from "../support/engines.ts";
import { mediaCase } from "../support/media-model.ts";
import { PUBLISHED } from "./codes.ts";
import { encodeAll } from "./encoded.ts";

const scratch = scratchFolder();

/** The case's prompt, and a way to send its items. */
async function promptFor(model: Checkpoint) {
  const { prompt, media } = await promptOf(model, readCase(mediaCase(model.family.id).folder));
  const attach = ({ engine }: Served, id = "t") => {
    for (const { modality, position, grid, layout, values } of media) {
      const bytes = new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
      engine.send(["MEDIA", id, bytes.length, modality, position, ...grid, ...layout].join(" "), bytes);
    }
  };
  return { prompt: [...prompt], attach };
}

function edited(model: Checkpoint, file: string, edit: (bytes: Buffer) => Buffer | string): Checkpoint {
  const folder = copyOf(model.folder);
  writeFileSync(join(folder, file), edit(readFileSync(join(folder, file))));
  return openCheckpoint(families, folder);
}

it("a tower's filters in codes are refused, as their blocks don't run along its rows", async () => {
  const model = await makeModel(scratch, mediaCase("qwen36").folder, { format: "f32" });
  const { prompt, attach } = await promptFor(model);
  const { stored } = encodeAll(model, ({ shape }) => shape.length > 3 && PUBLISHED["fp8 128x128 F32"]);
  await serve(stored, {}, async (served) => {
    attach(served);
    expect(await served.ask(submitFrame(prompt))).toMatch(/^ERROR .*patch_embed.*convolution's filters as F8_E4M3/);
  });
});

it("a snapshot is refused by a model that differs only in its tower", async () => {
  const model = await makeModel(scratch, mediaCase("qwen36").folder);
  const { prompt, attach } = await promptFor(model);
  const look = (served: Served) => {
    attach(served);
    return served.answer(prompt);
  };
  const [seen, snapshot] = await serve(model, {}, async (served) => [await look(served), await served.save()]);
  const retrained = edited(model, "model.safetensors", (file) => {
    const start = 8 + Number(file.readBigUInt64LE());
    const { data_offsets } = JSON.parse(file.toString("utf8", 8, start))["model.visual.merger.linear_fc2.bias"];
    return file.fill(0, start + data_offsets[0], start + data_offsets[1]);
  });
  const reconfigured = edited(model, "config.json", (text) => {
    const config = JSON.parse(String(text));
    return JSON.stringify({ ...config, vision_config: { ...config.vision_config, num_heads: 1 } });
  });
  for (const other of [retrained, reconfigured]) {
    await serve(other, {}, async (served) => {
      expect((await look(served)).logits).not.toBe(seen.logits);
      expect(await served.restore(snapshot)).toMatch(/^ERROR r BAD_SNAPSHOT .*another model/);
    });
  }
  // An engine that has not loaded its tower yet takes it.
  expect(await serve(model, {}, (served) => served.restore(snapshot))).toMatch(/^RESTORED /);
});

it("sessions that share passes keep their own images and positions", async () => {
  const model = await makeModel(scratch, mediaCase("qwen36").folder);
  const { prompt, attach } = await promptFor(model);
  const prompts = { reading: prompt.map((token) => (token < 0 ? 5 : token)), seeing: prompt };
  const ids = Object.keys(prompts);
  const submit = (served: Served, id: string, slot: number) => {
    if (id === "seeing") attach(served, id);
    served.engine.send(submitFrame(prompts[id], { id, slot, maxTokens: 20, keys: ["step=1"] }));
  };
  // Each waits for its step, so they decode side by side.
  const converse = (flags: Flags, speakers: string[]) =>
    serve(model, flags, async (served) => {
      const frames = [];
      for (const [slot, id] of speakers.entries()) submit(served, id, slot);
      for (let token = 0; token <= 20; token++) {
        for (const _ of speakers) frames.push(...(await served.until(/^(WAIT|DONE|ERROR) /)));
        if (token < 20) served.engine.send(speakers.map((id) => `ALLOW ${id} 0\n`).join("\n"));
      }
      return frames;
    });
  const together = await converse({ slots: 2, chunk: 7 }, ids);
  for (const id of ids) {
    expect(answerIn(together, id).ids).toHaveLength(20);
    expect(answerIn(together, id)).toEqual(answerIn(await converse({}, [id]), id));
  }
});

const headed = families.filter(({ capabilities: can }) => can.includes("draft-head") && can.includes("image"));

it.each(headed)("the head of $id guesses the same after an image, whenever its rows were freed", async ({ id }) => {
  const model = await makeModel(scratch, mediaCase(id).folder, { draftHead: true });
  const { prompt, attach } = await promptFor(model);
  // Far enough on that the head reads the image within the prompt's one pass, while the tower's rows are still there.
  const longer = [...prompt, ...Array(40).fill(5)];
  const guess = (chunk: number) =>
    serve(model, { mtp: true, draft: 1, chunk, ctx: longer.length + 4 }, async (served) => {
      attach(served);
      served.engine.send(submitFrame(longer, { maxTokens: 4, keys: ["guesses=1"] }));
      return (await served.until(/^(DONE|ERROR) /)).find(({ fields }) => fields[0] === "GUESS").payload.toString("hex");
    });
  expect(await guess(3)).toBe(await guess(longer.length));
});

// `coli verify` names the layer and block where a broken checkpoint first differs from the recorded activations.
import { cpSync, existsSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { EngineClient } from "../../launcher/engine/client.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { ACTIVATIONS, type Activations, readActivations } from "../../launcher/verify/activations.ts";
import { casesOf, readCase } from "../../launcher/verify/cases.ts";
import { compareActivations } from "../../launcher/verify/compare.ts";
import { promptOf } from "../../launcher/verify/prompt.ts";
import { verifyCase } from "../../launcher/verify/verify.ts";
import { copyOf, withConfig, withTensors } from "../support/checkpoints.ts";
import { coli, scratchFolder } from "../support/commands.ts";
import { answer, answerIn, host, makeModel, randomIds, serve, submitFrame } from "../support/engines.ts";

const scratch = scratchFolder();

/** A shipped case that holds its weights, so that they can be changed. */
async function caseWithWeights(name: string) {
  const source = join(host.oracles, name);
  const { synth, ...expected } = readCase(source).expected;
  const { folder } = await makeModel(scratch, source, { seed: synth?.seed ?? 0 });
  cpSync(source, folder, { recursive: true, force: false });
  writeFileSync(join(folder, "expected.json"), JSON.stringify(expected));
  return folder;
}

/** Changes the bf16 bits of the matching tensors; by default their signs. */
function broken(folder: string, names: RegExp, change = (bits: number, _index: number) => bits ^ 0x8000) {
  return withTensors(folder, (tensors) => {
    expect(tensors.map(({ name }) => name)).toContainEqual(expect.stringMatching(names));
    return tensors.map((tensor) =>
      names.test(tensor.name)
        ? { ...tensor, data: new Uint8Array(new Uint16Array(tensor.data.buffer).map(change).buffer) }
        : tensor,
    );
  });
}

const verify = (folder: string) => verifyCase(host, folder, { threads: 1, chunk: 64 });
const [plain, streams] = await Promise.all([caseWithWeights("olmoe/plain"), caseWithWeights("glm53/plain")]);

const recorded = families
  .flatMap(({ id }) => casesOf(host.oracles, id).map((folder) => ({ id, folder, name: basename(folder) })))
  .filter(({ folder }) => existsSync(join(folder, ACTIVATIONS)));

it.for(recorded)("$id $name has every point recorded, and the engine agrees at each", async ({ folder }) => {
  const oracle = readCase(folder);
  const { prompt_ids: prompt, synth } = oracle.expected;
  const activations = readActivations(join(folder, ACTIVATIONS), prompt) as Activations;
  const model = synth ? await makeModel(scratch, folder, { seed: synth.seed }) : openCheckpoint(families, folder);
  const given = await promptOf(model, oracle);
  const points = await serve(model, { exact: true, ctx: prompt.length + 1 }, ({ engine }) =>
    compareActivations(new EngineClient(engine, {}), given, activations),
  );
  expect(points.length).toBeGreaterThan(5);
  const doubtful = points.filter((each) =>
    each.recorded ? each.position !== undefined : each.point !== "beforeMixer",
  );
  expect(doubtful).toEqual([]);
});

describe("a changed tensor", () => {
  it.for([
    [plain, /embed_tokens/, { point: "embedding" }],
    [plain, /layers\.1\.self_attn\.v_proj/, { layer: 1, point: "mixer", side: "output", block: "groupedAttention" }],
    [plain, /layers\.1\.mlp\.experts\.3\.down/, { layer: 1, point: "feedForward", side: "output", block: "experts" }],
    [plain, /layers\.2\.post_attention/, { layer: 2, point: "feedForward", side: "input", block: "preNorm" }],
    [plain, /model\.norm/, { point: "final", block: "preNorm" }],
    [plain, /lm_head/, { point: "head" }],
    [streams, /layers\.0\.mlp\.down/, { layer: 0, point: "feedForward", side: "output", block: "gatedMlp" }],
    [streams, /layers\.2\.mlp\.shared.*down/, { layer: 2, point: "feedForward", side: "output", block: "experts" }],
    [streams, /layers\.3\.self_attn\.o_proj/, { layer: 3, point: "mixer", side: "output", block: "latentAttention" }],
    [streams, /layers\.2\.hc_attn_base/, { layer: 2, point: "mixer", side: "input", block: "mixedStreams" }],
  ] as const)("is found (%#)", async ([folder, names, place]) => {
    expect(await verify(broken(folder, names))).toMatchObject({ passed: false, divergence: place });
  });

  it("is found when it makes the logits not finite", async () => {
    const { diagnosis } = await verify(broken(plain, /layers\.1\.self_attn\.o_proj/, () => 0x7fc0));
    expect(diagnosis).toMatch(/layer 1, mixer `groupedAttention`: output not finite from position 0/);
  });

  it("is reported with its size, in text and as JSON", async () => {
    const folder = broken(plain, /layers\.2\.mlp\.experts\.\d+\.down/);
    const [text, json] = await Promise.all([coli(["verify", folder]), coli(["verify", folder, "--json"])]);
    expect(text.status).toBe(1);
    expect(text.stdout).toMatch(
      /layer 2, feed-forward `experts`: output off by [\d.]+, \d+% of its size.*; its input agreed within \de-\d/,
    );
    const { divergence } = JSON.parse(json.stdout).cases[0];
    // A negated output is off by twice its size.
    expect(divergence.relative_error).toBeGreaterThan(1);
    expect(divergence.relative_error).toBeLessThan(4);
    expect(divergence.previous_error).toBeLessThan(1e-5);
  });
});

describe("a changed config value", () => {
  it("shows a rope's from the second position", async () => {
    const { divergence } = await verify(withConfig(plain, { rope_theta: 777 }));
    expect(divergence).toMatchObject({ layer: 0, point: "mixer", side: "output", position: 1 });
  });

  it("shows an indexer's from the position where it starts to choose", async () => {
    const { text_config: text } = JSON.parse(readFileSync(join(streams, "config.json"), "utf8"));
    const { divergence } = await verify(withConfig(streams, { text_config: { ...text, index_topk: 40 } }));
    expect(divergence).toMatchObject({ layer: 1, point: "mixer", side: "output", block: "latentAttention" });
    expect(divergence?.position).toBeGreaterThanOrEqual(40);
    expect(divergence?.position).toBeLessThan(48);
  });
});

describe("a case with images", async () => {
  const images = await caseWithWeights("qwen36/with-media");
  const edited = (name: string, change: (json) => void) => {
    const folder = copyOf(images);
    const json = JSON.parse(readFileSync(join(folder, name), "utf8"));
    change(json);
    writeFileSync(join(folder, name), JSON.stringify(json));
    return folder;
  };
  const processor = (keys: object) => edited("preprocessor_config.json", (json) => Object.assign(json, keys));

  it("passes as it is", async () => {
    expect(await verify(images)).toMatchObject({ passed: true });
  });

  it("blames the processor for other values", async () => {
    const { divergence } = await verify(processor({ image_std: [0.5, 0.51, 0.5] }));
    expect(divergence).toEqual({ point: "processor", file: "wide.png" });
  });

  it("blames the processor for another number of tokens", async () => {
    const { problem } = await verify(processor({ size: { shortest_edge: 2560, longest_edge: 5000 } }));
    expect(problem).toMatch(/the image processor makes \d+ \+ \d+ tokens, but prompt_ids has \d+/);
  });

  it("blames the tower for a changed tensor of it", async () => {
    const { diagnosis, divergence } = await verify(broken(images, /visual\.blocks\.1\.attn\.proj\.weight/));
    expect(diagnosis).toMatch(/the image tower: output off by .* row 0 of wide\.png/);
    expect(divergence).toMatchObject({ point: "tower", file: "wide.png" });
  });

  it("shows wrong positions from an image's second row", async () => {
    const folder = edited("config.json", (json) => (json.text_config.rope_parameters.mrope_section = [4, 1, 1]));
    const { diagnosis, divergence } = await verify(folder);
    expect(diagnosis).toMatch(/row 1 of wide\.png, so look at how image rows are positioned/);
    expect(divergence).toMatchObject({ layer: 2, point: "mixer", side: "output", file: "wide.png" });
  });

  it("names a file that is missing", async () => {
    const folder = copyOf(images);
    rmSync(join(folder, "tall.png"));
    expect((await verify(folder)).problem).toMatch(/tall\.png is missing/);
  });
});

describe("a case", () => {
  const wrongReply = () => {
    const folder = copyOf(plain);
    const { expected } = readCase(folder);
    writeFileSync(
      join(folder, "expected.json"),
      JSON.stringify({ ...expected, greedy_ids: expected.greedy_ids.toReversed() }),
    );
    return folder;
  };

  it("whose prompt agrees blames the decoding steps", async () => {
    expect((await verify(wrongReply())).divergence).toEqual({ point: "decoding" });
  });

  it.for([
    ["missing", (path: string) => rmSync(path), /has no activations/],
    ["cut short", (path: string) => truncateSync(path, 9000), /damaged/],
    ["another's", (path: string) => cpSync(join(streams, ACTIVATIONS), path), /another case/],
  ] as const)("whose activations are %s says how to record them", async ([, change, cause]) => {
    const folder = wrongReply();
    change(join(folder, ACTIVATIONS));
    const { problem, diagnosis, divergence } = await verify(folder);
    expect(problem).toMatch(/new token/);
    expect(diagnosis).toMatch(cause);
    expect(diagnosis).toContain(`coli-gen oracle record "${folder}"`);
    expect(divergence).toBeUndefined();
  });
});

it("a traced turn shows its own prompt alone, and changes no answer", async () => {
  const model = openCheckpoint(families, plain);
  const [first, second] = [randomIds(model, 20), randomIds(model, 9, 1)];
  const alone = [await answer(model, {}, first), await answer(model, {}, second)];
  await serve(model, { slots: 2, chunk: 16 }, async (served) => {
    served.engine.send(
      `${submitFrame(first, { id: "a", keys: ["trace=1"] })}\n${submitFrame(second, { id: "b", slot: 1 })}`,
    );
    const frames = [...(await served.until(/^DONE /)), ...(await served.until(/^DONE /))];
    expect([answerIn(frames, "a"), answerIn(frames, "b")]).toEqual(alone);
    const embedded = frames.filter(({ fields }) => fields[0] === "TRACE" && fields[4] === "embedding");
    expect(
      embedded.map(({ fields, payload }) => [fields[1], Number(fields[7]), payload.length / 4 / Number(fields[8])]),
    ).toEqual([
      ["a", 0, 16],
      ["a", 16, 4],
    ]);
  });
});

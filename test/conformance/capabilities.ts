// The matrix's columns for capabilities. Each shows that it works, or with `works` false that it is refused.
import { join } from "node:path";
import { expect } from "vitest";
import { synthesise } from "../../launcher/synth/synth.ts";
import { json, refusal } from "../support/commands.ts";
import { caseModel, mediaCase } from "../support/media-model.ts";
import { PROMPT } from "./subject.ts";

const cached = ({ usage }) => usage.prompt_tokens_details.cached_tokens;
const refused = (word) => ({ status: 400, error: { message: expect.stringMatching(word) } });

/** The family's own case goes from files to the reference's tokens, with the archive's decoders. */
function takes(modality: string) {
  return async ({ row, home, coli, run }, works) => {
    if (!works) {
      expect(await refusal(run([`--${modality}`, "file"]))).toContain(`takes no ${modality}`);
      return json(run());
    }
    const { expected, files } = mediaCase(row.id);
    expect(files.map((file) => file.modality)).toContain(modality);
    const { folder } = await caseModel(home, row.id);
    const flags = ["--ngen", expected.greedy_ids.length, "--exact", "--ignore-eos", "--json"];
    const given = files.flatMap((file) => [`--${file.modality}`, file.path]);
    const { ids } = await json(coli(["run", "--model", folder, "--ids", expected.prompt_ids, ...flags, ...given]));
    expect(ids).toEqual(expected.greedy_ids);
  };
}

export const CAPABILITY_CHECKS = {
  image: takes("image"),
  audio: takes("audio"),

  async text({ coli }, works) {
    const { prompt_ids, text } = await json(coli(["run", "--raw", "Hi", "--ngen", 2, "--json"]));
    expect([prompt_ids, typeof text, works]).toEqual([[72, 105], "string", true]);
  },

  async "draft-head"({ family, folder, home, run }, works) {
    if (!works) {
      expect(await refusal(run(["--mtp", "on"]))).toContain("draft head");
      return json(run());
    }
    const out = join(home, "with-head");
    await synthesise([family], { config: join(folder, "config.json"), out, seed: 1, draftHead: true });
    const ask = (...flags) => json(run(["--model", out, "--ignore-eos", ...flags]));
    const [drafted, plain] = await Promise.all([ask("--mtp", "on"), ask("--draft", 0)]);
    expect(drafted.ids).toEqual(plain.ids);
    // Only a head that was loaded has state.
    expect(drafted.stats.state_bytes).toBeGreaterThan(plain.stats.state_bytes);
  },

  async quantize({ run }, works) {
    if (!works) return expect(await refusal(run(["--quant", "int8"]))).toContain("--quant");
    const logits = async (...flags) => (await json(run(["--logits", ...flags]))).last_logits;
    const [stored, rounded] = await Promise.all([logits(), logits("--quant", "int8")]);
    expect(rounded).not.toEqual(stored);
    expect(rounded.every(Number.isFinite)).toBe(true);
  },

  async snapshot({ server }, works) {
    const longer = [...PROMPT, 1, 2, 3];
    const first = await server("serve", [], { KVSAVE: "1" });
    await first.complete(PROMPT, { max_tokens: 1 });
    await first.stop();
    const second = await server("serve", [], { KVSAVE: "1" });
    expect(cached(await second.complete(longer)) >= PROMPT.length - 1).toBe(works);
  },

  // Without it a fork is read again, or from a snapshot, and the answer is the same.
  async truncate({ server }, works) {
    const { complete } = await server("serve", ["--kv-slots", 1]);
    await complete([...PROMPT.slice(0, 9), ...PROMPT, ...PROMPT, ...PROMPT.slice(0, 50)]);
    const forked = await complete(PROMPT);
    const fresh = await (await server()).complete(PROMPT);
    expect(forked.choices).toEqual(fresh.choices);
    if (works) expect(cached(forked)).toBe(9);
    else expect(cached(forked)).toBeLessThanOrEqual(9);
  },

  // Drift: the cache evicts an expert that is in use.
  async "stream-experts"({ greedy, run }, works) {
    const { ids, stats } = await json(run(["--cap", 1]));
    expect([ids, stats.expert_misses > 0]).toEqual([greedy.ids, works]);
    if (!works) expect(await refusal(run(["--topp", 0.5]))).toContain("no experts");
  },

  async thinking({ server }, works) {
    const reply = await (await server()).chat({ enable_thinking: true, max_tokens: 24 });
    if (!works) return expect(reply).toMatchObject(refused(/think/i));
    expect(reply.choices[0].message.reasoning_content).toMatch(/\S/);
  },

  async tools({ server }, works) {
    const { chat } = await server();
    const reply = await chat({ tools: [{ type: "function", function: { name: "f" } }], max_tokens: 1 });
    if (!works) return expect(reply).toMatchObject(refused(/tool/i));
    expect(reply.usage?.prompt_tokens, reply.error?.message).toBeGreaterThan((await chat()).usage.prompt_tokens);
  },
};

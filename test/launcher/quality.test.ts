import { mkdtempSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { Divergence } from "../../launcher/quality/divergence.ts";
import { piecesOf } from "../../launcher/quality/measure.ts";
import { loadTokenizer } from "../../launcher/text/tokenizer.ts";
import { coli, json, refusal, scratchFolder } from "../support/commands.ts";
import { host, logitsOf, makeModel, serve } from "../support/engines.ts";
import { byteLevel } from "../text/checkpoints.ts";

const scratch = scratchFolder();

async function withTokenizer(options = {}) {
  const made = await makeModel(scratch, join(host.oracles, "llama/plain"), { set: ["vocab_size=262"], ...options });
  writeFileSync(join(made.folder, "tokenizer.json"), JSON.stringify(byteLevel()));
  return made;
}

function textFile(content: string | Uint8Array) {
  const path = join(mkdtempSync(join(scratch, "text-")), "a text.txt");
  writeFileSync(path, content);
  return path;
}

const model = await withTokenizer();
const words = (...flags: unknown[]) => ["bench", "--quality", "--model", model.folder, ...flags];
const TEXT = "One café,\ntwo teas.";

it("the figures are those of a worked example, whatever the logits' offset", () => {
  const logits = (offset: number, ...shares: number[]) =>
    Float32Array.from(shares, (share) => Math.log(share) + offset);
  const divergence = new Divergence();
  divergence.add(logits(800, 0.8, 0.2), logits(-3, 0.4, 0.6), 0);
  divergence.add(logits(0, 0.1, 0.9), logits(5, 0.1, 0.9), 1);
  expect(divergence.result()).toEqual({
    predictions: 2,
    perplexity: expect.closeTo((0.4 * 0.9) ** -0.5, 4),
    exact_perplexity: expect.closeTo((0.8 * 0.9) ** -0.5, 4),
    kl_divergence: expect.closeTo((0.8 * Math.log(2) + 0.2 * Math.log(1 / 3)) / 2, 4),
    top_token_agreement: 0.5,
  });
});

it("a text is cut at the context, without a last piece of one token", () => {
  expect(piecesOf([1, 2, 3, 4, 5], 3)).toEqual([
    [1, 2, 3],
    [4, 5],
  ]);
  expect(piecesOf([1, 2, 3, 4], 3)).toEqual([[1, 2, 3]]);
  expect(() => piecesOf([1, 2], 1)).toThrow("--ctx");
});

describe.concurrent("coli bench --quality", () => {
  it("scores each token by the logits before it in its piece, also with a BOM and CRLF", async () => {
    const ids = loadTokenizer(model.folder).encodePrompt(TEXT, { raw: true });
    const losses: number[] = [];
    await serve(model, { exact: true }, async (served) => {
      for (const [at, id] of ids.entries()) {
        if (at % 12 === 0) continue;
        const logits = logitsOf(await served.answer(ids.slice(at - (at % 12), at), { maxTokens: 0 }));
        losses.push(Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit), 0)) - (logits[id] as number));
      }
    });
    const perplexity = expect.closeTo(Math.exp(losses.reduce((sum, loss) => sum + loss) / losses.length), 6);
    const text = textFile(`\uFEFF${TEXT.replace("\n", "\r\n")}`);
    expect(await json(coli(words("--text", text, "--ctx", 12, "--exact", "--json")))).toMatchObject({
      converted: false,
      tokens: ids.length,
      predictions: ids.length - 2,
      perplexity,
      exact_perplexity: perplexity,
      kl_divergence: 0,
      top_token_agreement: 1,
    });
  });

  it("finds int4 further from the same exact run than int8, and leaves no logits behind", async () => {
    const env = { TMPDIR: mkdtempSync(join(scratch, "temporary-")) };
    const measure = (quant: string) => json(coli(words("--quant", quant, "--json"), { env }));
    const [int4, int8] = await Promise.all([measure("int4"), measure("int8")]);
    expect(int4.exact_perplexity).toBe(int8.exact_perplexity);
    expect(int8.kl_divergence).toBeGreaterThan(0);
    expect(int4.kl_divergence).toBeGreaterThan(10 * int8.kl_divergence);
    expect(readdirSync(env.TMPDIR).filter((name) => name.startsWith("coli-quality"))).toEqual([]);
  });

  it("says that a converted model has no original", async () => {
    const { folder } = await withTokenizer({ format: "int4" });
    const { stdout, stderr } = await coli(["bench", "--quality", "--model", folder, "--text", textFile(TEXT)]);
    expect(stderr).toContain("no original to compare with");
    expect(stdout).toMatch(/^KL divergence +\d/m);
  });

  it.for([
    [words("--text", textFile("")), 1, "fewer than 2 tokens"],
    [words("--text", textFile(Buffer.from(`\uFEFF${TEXT}`, "utf16le"))), 1, "in UTF-8"],
    [words("--repeats", 2), 2, "--repeats"],
    [["bench", "--model", model.folder, "--text", "a.txt"], 2, "only with --quality"],
  ] as const)("refuses bad input: $2", async ([command, status, message]) => {
    expect(await refusal(coli([...command]), status)).toContain(message);
  });
});

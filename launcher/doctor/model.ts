// The checks of a model's files.
import { existsSync } from "node:fs";
import { formatParameters } from "../commands/plan.ts";
import { withDerived } from "../derived/shard.ts";
import { engineFlags } from "../engine/client.ts";
import { askEngine } from "../engine/process.ts";
import { Refusal } from "../errors.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import type { Plan } from "../model/plan.ts";
import { driveFlags } from "../streaming/drives.ts";
import { stopTokens } from "../text/generation.ts";
import { hasTokenizer, loadTokenizer } from "../text/tokenizer.ts";
import type { Findings } from "./findings.ts";

const AGAIN = "Download the model again.";
const GREETING = "Hello, world!";

/** The engine itself matches every tensor with the config, and reads no weights. */
export function checkWeights(
  findings: Findings,
  checkpoint: Checkpoint,
  executable: string | undefined,
  plan: Plan | undefined,
): Promise<true | undefined> {
  return findings.attempt("model", AGAIN, async () => {
    const { folder, family, drives } = checkpoint;
    const shards = checkpoint.shards();
    const missing = shards.filter(({ path }) => !existsSync(path));
    if (shards.length === 0 || missing.length > 0) {
      const lack = missing[0]
        ? `${missing.length} of ${shards.length} shards, such as ${missing[0].name}`
        : "its weights";
      throw new Refusal(
        `${folder} lacks ${lack}. Download them, as \`coli run\` does for a Hugging Face id, or name their folder with --model-dirs.`,
      );
    }
    if (!executable) return void findings.skip(["model"], "The tensors are checked by the engine.");
    const head = plan?.head_bytes ? { mtp: true, draft: 1 } : {};
    const flags = [
      ...engineFlags({ model: folder, ctx: plan?.context ?? 1, threads: 1, ...head }),
      ...driveFlags(drives),
    ];
    // A COLI_ISA that can't be had is the engine's finding.
    await withDerived(checkpoint, (derived) =>
      askEngine(executable, ["inspect", "--isa", "portable", ...flags, ...derived]),
    );
    const size = plan ? `, ${formatParameters(plan.params_total)} parameters` : "";
    findings.ok(
      "model",
      `${folder}: ${family.id}${size}. The tensors of its ${shards.length === 1 ? "shard" : `${shards.length} shards`} match config.json.`,
    );
    return true;
  });
}

/** Answers a prompt for the model, if it has a tokenizer that works. */
export async function checkText(
  findings: Findings,
  { folder, family, sizes }: Checkpoint,
): Promise<number[] | undefined> {
  const stops = await findings.attempt("model", AGAIN, () => stopTokens(folder));
  if (!hasTokenizer(folder)) {
    findings.problem(
      "tokenizer",
      "warn",
      `${folder} has no tokenizer, so only \`coli run --ids\` works.`,
      "Copy tokenizer.json there from the model's repository.",
    );
    return void findings.skip(["template"], "It needs a tokenizer.");
  }
  const codec = await findings.attempt("tokenizer", "Copy the model's own tokenizer.json there.", () => {
    const codec = loadTokenizer(folder, family);
    const ids = codec.encodePrompt(GREETING, { raw: true });
    if (ids.some((id) => id >= sizes.vocabulary))
      throw new Refusal(`The tokenizer has ids past the model's ${sizes.vocabulary}.`);
    if (!codec.decode(ids).toLowerCase().includes("world"))
      throw new Refusal(`The tokenizer doesn't give "${GREETING}" back.`);
    findings.ok("tokenizer", "Text comes back from its tokens.");
    return codec;
  });
  if (!codec) return void findings.skip(["template"], "It needs a tokenizer.");
  if (stops?.length === 0)
    findings.problem(
      "tokenizer",
      "warn",
      "The model names no stop token, so every answer runs to its limit.",
      "Copy generation_config.json from the model's repository, or add eos_token_id to config.json.",
    );
  const template = "Copy chat_template.jinja there from the model's repository.";
  return findings.attempt("template", template, () => {
    const prompt = codec.encodePrompt(GREETING, { raw: false });
    if (codec.hasChat()) findings.ok("template", `It makes ${prompt.length} tokens of a greeting.`);
    else
      findings.problem(
        "template",
        "warn",
        `${folder} has no chat template, so it can only continue raw text.`,
        template,
      );
    return prompt;
  });
}

// Tiny models that can chat, and `coli serve` running on them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import { ByteLevelPreTokenizer } from "@huggingface/tokenizers";
import { families } from "../../generated/launcher/dispatch.ts";
import { synthesise } from "../../launcher/synth/synth.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { readTensors, WEIGHTS, writeTensors } from "./checkpoints.ts";
import { commandEnvironment, type Options, ROOT } from "./commands.ts";

/** The ids below 256 are the bytes, and these follow. */
export const [START, END] = [256, 257];
export const VOCABULARY = 384;

/** `opening` ends the prompt. */
function chatTemplate(opening = ""): string {
  return `{% if tools %}<|im_start|>system
{{ tools | tojson }}<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role }}
{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}{{ message.content }}\
{% for call in message.tool_calls or [] %}<tool_call>
{{ call.function | tojson }}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
${opening}{% endif %}`;
}

/** No text is encoded as `pieces`, which only the model can write. They come after `specials`. */
export function writeTokenizer(
  folder: string,
  template: string,
  specials: readonly string[] = [],
  pieces: readonly string[] = [],
) {
  const { byte_encoder } = new ByteLevelPreTokenizer({ type: "ByteLevel" });
  const spell = (bytes: Iterable<number>) => [...bytes].map((byte) => byte_encoder[byte]).join("");
  const added = ["<|im_start|>", "<|im_end|>", ...specials];
  const bytes = Array.from({ length: 256 }, (_, byte) => spell([byte]));
  const tokens = [...bytes, ...added, ...pieces.map((piece) => spell(Buffer.from(piece)))];
  const tokenizer = {
    model: { type: "BPE", vocab: Object.fromEntries(tokens.map((token, id) => [token, id])), merges: [] },
    added_tokens: added.map((content, at) => ({ id: START + at, content, special: true, normalized: false })),
    pre_tokenizer: { type: "ByteLevel", add_prefix_space: false },
    decoder: { type: "ByteLevel" },
  };
  writeFileSync(join(folder, "tokenizer.json"), JSON.stringify(tokenizer));
  writeFileSync(join(folder, "chat_template.jinja"), template);
}

export function configOf(family: string): string {
  const cases = casesOf(join(ROOT, "families/oracle"), family);
  return join(cases.find((folder) => basename(folder) === "plain") ?? cases[0], "config.json");
}

/** A family's oracle geometry with random weights, and no tokenizer. `set` changes keys of its config. */
export async function bareModel(parent: string, family = "qwen3-moe", set: readonly string[] = []): Promise<string> {
  const config = configOf(family);
  const out = mkdtempSync(join(parent, "model-"));
  await synthesise(families, { config, out, format: "f32", set: [`vocab_size=${VOCABULARY}`, ...set] });
  const written = JSON.parse(readFileSync(join(out, "config.json"), "utf8"));
  for (const section of [written, written.text_config ?? {}]) section.eos_token_id = END;
  writeFileSync(join(out, "config.json"), JSON.stringify(written));
  return out;
}

/** It writes random bytes. */
export async function chatModel(parent: string, family?: string, set?: readonly string[]): Promise<string> {
  const folder = await bareModel(parent, family, set);
  writeTokenizer(folder, chatTemplate("{% if enable_thinking %}<think>\n{% endif %}"));
  return folder;
}

/** Each string is one token of two bytes or more, and occurs once. The first script is for `enable_thinking`. */
export const SCRIPTS = {
  think: ["<think>\n", "Let me", " see.", "\n</think>\n\n", "It is", " four."],
  hello: ["Hello", ", wor", "ld! ", "Ça va?"],
  weather: [
    "Looking.",
    '<tool_call>\n{"name": "weather", ',
    '"arguments": {"city": "Zürich"}}',
    "\n</tool_call>",
    '\n<tool_call>\n{"name": "weather", ',
    '"arguments": {"city": "Oslo"}}\n</tool_call>',
  ],
  sunny: ["The sun", " shines."],
};

/**
 * It answers a last message that is a script's name with that script, and anything else with "la la la …" without end.
 * Its layers add nothing, so each token decides the next, and the template ends in a token that names the script.
 */
export async function scriptedModel(parent: string, scripts: Record<string, readonly string[]> = SCRIPTS) {
  const folder = await bareModel(parent, "qwen3-moe", ["max_position_embeddings=65536", "num_hidden_layers=2"]);
  const names = Object.keys(scripts);
  const cues = names.map((name) => `<|${name}|>`);
  const pieces = [...Object.values(scripts).flat(), "la "];
  const choices = names.map((name, at) => `{% elif messages[-1].content == "${name}" %}${cues[at]}`);
  writeTokenizer(
    folder,
    chatTemplate(`{% if enable_thinking %}${cues[0]}${choices.join("")}{% endif %}`),
    cues,
    pieces,
  );

  const idOf = (token: string) => END + 1 + [...cues, ...pieces].indexOf(token);
  const steps = Object.values(scripts).flatMap((script, at) => {
    const ids = [cues[at] as string, ...script].map(idOf);
    return ids.map((id, step) => ({ id, next: ids[step + 1] ?? END }));
  });
  const path = join(folder, WEIGHTS);
  const tensors = readTensors(path);
  for (const { name, shape, data } of tensors) {
    const [values, width = 0] = [new Float32Array(data.buffer), shape[1]];
    if (name === "model.norm.weight") values.fill(1);
    if (/o_proj|down_proj|embed_tokens|lm_head/.test(name)) values.fill(0);
    // Each step has a dimension of its own, and all other tokens share the first.
    for (let id = 0; name.includes("embed_tokens") && id < VOCABULARY; id++)
      values[id * width + steps.findIndex((step) => step.id === id) + 1] = 1;
    if (name.includes("lm_head"))
      for (const [at, { next }] of [{ next: idOf("la ") }, ...steps].entries()) values[next * width + at] = 4;
  }
  writeTensors(path, tensors);
  return folder;
}

/** Runs `coli serve`, or another command that takes its options, on a free port. The model's id is "tiny". */
export async function startGateway(
  folder: string,
  flags: readonly unknown[] = [],
  { command = "serve", root = ROOT, env = {} }: Options & { command?: string } = {},
) {
  const own = ["--model", folder, "--port", 0, "--threads", 1, "--ram", 2, "--json"];
  const state = mkdtempSync(join(tmpdir(), "coli-state-"));
  const child = spawn(process.execPath, [join(root, "bin/coli.js"), command, ...own, ...flags].map(String), {
    cwd: root,
    env: commandEnvironment({ COLI_MODEL_ID: "tiny", KVSAVE: "0", XDG_STATE_HOME: state, ...env }),
    stdio: ["ignore", "pipe", "pipe"],
  });
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text) => (stderr += text));
  const exited = once(child, "close").then(([status]) => {
    rmSync(state, { recursive: true, force: true });
    return status as number | null;
  });
  const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  if (!line) throw new Error(`coli ${command} exited with ${await exited}: ${stderr}`);
  const { url, port, model, pid } = JSON.parse(line) as { url: string; port: number; model: string; pid: number };
  const keyAt = flags.indexOf("--api-key");
  const headers: Record<string, string> = keyAt < 0 ? {} : { authorization: `Bearer ${flags[keyAt + 1]}` };
  return {
    url,
    port,
    model,
    pid,
    stderr: () => stderr,
    get: async (path: string) => (await fetch(url + path, { headers })).json(),
    post: (path: string, body: object, signal?: AbortSignal) =>
      fetch(url + path, { method: "POST", headers, body: JSON.stringify({ model, ...body }), signal }),
    /** Answers the exit status. */
    stop(signal: NodeJS.Signals = "SIGTERM") {
      child.kill(signal);
      return exited;
    },
  };
}

export type StartedGateway = Awaited<ReturnType<typeof startGateway>>;

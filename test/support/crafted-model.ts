// A model whose routes and words depend only on the last token, so that a test knows both.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ByteLevelPreTokenizer } from "@huggingface/tokenizers";
import { BOS, byteLevel, EOS, THINK } from "../text/checkpoints.ts";
import { readTensors, type Tensor, WEIGHTS, writeTensors } from "./checkpoints.ts";
import { ROOT } from "./commands.ts";
import { makeModel } from "./engines.ts";

/** A token of kind K goes to expert K + L in layer L. */
export const KINDS = { plain: 0, foreign: 1, brace: 2, digit: 3 };
const HIDDEN = 16;
const VOCABULARY = 288;
/** A message that the model answers without end. */
export const ENDLESS = "go on";

const TEMPLATE = `{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}
{%- if enable_thinking is defined and not enable_thinking %}<think></think>{% endif %}
{%- if messages[-1].content != "${ENDLESS}" %}<s>{% endif %}`;

function kindOf(id: number): number {
  if (id >= 128) return id < 256 ? KINDS.foreign : KINDS.plain;
  const character = String.fromCharCode(id);
  return /[{};]/.test(character) ? KINDS.brace : /\d/.test(character) ? KINDS.digit : KINDS.plain;
}

export interface Craft {
  readonly family?: string;
  readonly layers?: number;
  /** In each layer. */
  readonly experts?: number;
  /** The tokens of its answer, after a `<think>`. At most 9. */
  readonly says?: readonly string[];
}

export async function craftModel(parent: string, { family = "qwen3-moe", layers = 2, experts, says = [] }: Craft) {
  const sizes = { vocab_size: VOCABULARY, hidden_size: HIDDEN, num_hidden_layers: layers, eos_token_id: EOS };
  const heads = { num_attention_heads: 1, num_key_value_heads: 1, head_dim: 16, max_position_embeddings: 32768 };
  const routing = experts ? { num_experts: experts, num_experts_per_tok: 1, moe_intermediate_size: 2 } : {};
  const set = Object.entries({ ...sizes, ...heads, ...routing, tie_word_embeddings: false });
  const { folder } = await makeModel(parent, join(ROOT, "families/oracle", family, "plain"), {
    format: "f32",
    set: set.map((pair) => pair.join("=")),
  });

  const tokenizer = byteLevel() as { model: { vocab: Record<string, number> } };
  const { vocab } = tokenizer.model;
  const { byte_encoder } = new ByteLevelPreTokenizer({ type: "ByteLevel" });
  const first = Object.keys(vocab).length;
  for (const [at, text] of says.entries())
    vocab[[...Buffer.from(text)].map((byte) => byte_encoder[byte]).join("")] = first + at;
  const chain = [BOS, THINK, ...says.map((_, at) => first + at), EOS];
  const kinds = Object.keys(KINDS).length;
  const dimensionOf = (id: number) => (chain.includes(id) ? kinds + chain.indexOf(id) : kindOf(id));
  const nextOf = (dimension: number) => (dimension < kinds ? "x".charCodeAt(0) : chain[dimension - kinds + 1]);

  function rewrite(tensor: Tensor): Tensor {
    const filled = (value: (row: number, column: number) => number) => {
      const values = new Float32Array(tensor.data.length / 4).map((_, at) =>
        value(Math.floor(at / HIDDEN), at % HIDDEN),
      );
      return { ...tensor, data: new Uint8Array(values.buffer) };
    };
    const { name } = tensor;
    const layer = Number(/layers\.(\d+)/.exec(name)?.[1]);
    if (name.includes("embed_tokens")) return filled((id, dimension) => Number(dimension === dimensionOf(id)));
    if (name.includes("lm_head")) return filled((id, dimension) => 20 * Number(id === nextOf(dimension)));
    if (name.endsWith("mlp.gate.weight"))
      return filled((expert, kind) => Number(expert === (kind + layer) % (experts ?? 1)));
    if (name.includes("norm")) return filled(() => 1);
    return /o_proj|down_proj/.test(name) ? filled(() => 0) : tensor;
  }
  writeTensors(join(folder, WEIGHTS), readTensors(join(folder, WEIGHTS)).map(rewrite));
  writeFileSync(join(folder, "tokenizer.json"), JSON.stringify(tokenizer));
  writeFileSync(join(folder, "chat_template.jinja"), TEMPLATE);
  return folder;
}

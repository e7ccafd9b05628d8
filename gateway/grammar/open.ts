// Structured output: an OutputFormat becomes the masks of the tokens that may come next.

import type { TokenConstraint } from "../../launcher/engine/turn.ts";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import type { OutputFormat } from "../conversation.ts";
import { writeEbnf } from "./ebnf.ts";
import { MAX_NESTING, type Rules } from "./expression.ts";
import { ForcedText } from "./forced-text.ts";
import { readGbnf } from "./gbnf.ts";
import { type Lease, LIMITS, type Limits, ThreadPool } from "./pool.ts";
import { readSchema } from "./schema.ts";
import type { Answer } from "./thread-main.ts";
import { BETWEEN_CHARACTERS, readVocabulary, type Tokens, type Vocabulary } from "./vocabulary.ts";

export interface Constraint extends TokenConstraint {
  mask(): Promise<Int32Array>;
  forced(): Promise<number[]>;
  /** Call it however the reply ends: until then the constraint holds a thread. */
  dispose(): void;
}

export interface Grammars {
  /** What is wrong with the format is a Refusal. */
  constrain(format: OutputFormat, signal?: AbortSignal): Promise<Constraint>;
}

const MAX_CHARACTERS = 256 << 10;
const NOT_ALLOWED = "A token was chosen that the output format did not allow.";

function isTooDeep(value: unknown, room: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return room === 0 || Object.values(value).some((inner) => isTooDeep(inner, room - 1));
}

function rulesOf(format: OutputFormat): Rules {
  if (format.type === "json") return readSchema({ type: "object" });
  if (format.type === "schema" && isTooDeep(format.schema, MAX_NESTING))
    throw new Refusal(`The JSON schema nests deeper than ${MAX_NESTING} levels. Move parts of it to $defs.`);
  const [name, text] =
    format.type === "gbnf" ? ["grammar", format.grammar] : ["JSON schema", JSON.stringify(format.schema ?? null)];
  if (text.length > MAX_CHARACTERS)
    throw new Refusal(`The ${name} has ${text.length} characters, and the limit is ${MAX_CHARACTERS}. Shorten it.`);
  return format.type === "gbnf" ? readGbnf(text) : readSchema(JSON.parse(text));
}

function tooHard(error: unknown): never {
  throw new Refusal(`The output format can't be enforced: ${messageOf(error)}. Simplify it.`);
}

function constraintOf(
  { thread, key, release }: Lease,
  matcher: number,
  vocabulary: Vocabulary,
  tokens: Tokens,
): Constraint {
  const accepted: number[] = [];
  let state = BETWEEN_CHARACTERS;
  let disposed = false;
  const ahead = new ForcedText(tokens);

  async function ask(type: "mask" | "forced"): Promise<Answer> {
    if (disposed) throw new Error("The constraint was disposed of.");
    const answer = await thread.ask({ type, key, matcher, accepted: accepted.splice(0) }).catch(tooHard);
    if (answer[type] === undefined) throw new Error(NOT_ALLOWED);
    return answer;
  }

  return {
    async forced() {
      if (state !== BETWEEN_CHARACTERS) return [];
      if (ahead.isSpent) ahead.set((await ask("forced")).forced ?? "");
      return ahead.spelling();
    },
    async mask() {
      const wellFormed = vocabulary.wellFormed[state];
      const { mask } = await ask("mask");
      if (!mask || !wellFormed) throw new Error(NOT_ALLOWED);
      const allowed = mask.map((word, index) => word & (wellFormed[index] ?? 0));
      if (allowed.some((word) => word !== 0)) return allowed;
      throw new Refusal("The output format asks for text that this model's tokens can't spell. Change the format.");
    },
    accept(id) {
      if (vocabulary.stops.includes(id)) return;
      accepted.push(id);
      ahead.pass(id);
      state = vocabulary.stateAfter(state, id);
    },
    dispose() {
      if (disposed) return;
      disposed = true;
      thread.tell({ type: "free", matcher });
      release();
    },
  };
}

/** `logits` may be more than there are tokens. `stops` are allowed only where the text is complete. */
export function openGrammars(
  tokens: Tokens,
  logits: number,
  stops: readonly number[],
  limits: Partial<Limits> = {},
): Grammars {
  const reachable = stops.filter((id) => id < logits);
  let opened: Promise<{ vocabulary: Vocabulary; pool: ThreadPool }> | undefined;
  let matchers = 0;

  async function open(): Promise<{ vocabulary: Vocabulary; pool: ThreadPool }> {
    const { default: library } = await import("./library.ts");
    const vocabulary = await readVocabulary(tokens, logits, reachable);
    const data = { library, lines: vocabulary.lines, stops: reachable };
    return { vocabulary, pool: new ThreadPool(data, { ...LIMITS, ...limits }) };
  }

  return {
    async constrain(format, signal) {
      if (reachable.length === 0)
        throw new Refusal("An output format needs a token that ends the reply. Give the checkpoint an eos_token_id.");
      const ebnf = writeEbnf(rulesOf(format));
      opened ??= open();
      const { vocabulary, pool } = await opened;
      const lease = await pool.lease(ebnf, signal);
      const constraint = constraintOf(lease, matchers++, vocabulary, tokens);
      await lease.compiled.catch((error) => {
        constraint.dispose();
        tooHard(error);
      });
      return constraint;
    },
  };
}

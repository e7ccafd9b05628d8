import { basename, dirname, join } from "node:path";
import { BPE, ByteFallbackDecoder, type Decoder, SequenceDecoder, Tokenizer } from "@huggingface/tokenizers";
import { z } from "zod";
import { messageOf, Refusal } from "../errors.ts";
import { isRecord } from "../files.ts";
import { BYTE_LEVEL_WORDS, fromMerges, fromRanks, splitStage } from "./byte-level.ts";
import { readCheckpointText } from "./checkpoint-text.ts";
import type { AddedToken, TokenizerConfig } from "./tokenizer-config.ts";
import { MERGES, RANKS, TOKENIZER, VOCABULARY } from "./tokenizer-forms.ts";

const stage = z.looseObject({}).nullable().default(null);
const tokenizerFile = z.object({
  model: z.looseObject({ vocab: z.custom<object>((value) => typeof value === "object" && value !== null) }),
  added_tokens: z.array(z.looseObject({ id: z.int32().nonnegative(), content: z.string() })).default([]),
  normalizer: stage,
  pre_tokenizer: stage,
  post_processor: stage,
  decoder: stage,
});

/**
 * Builds the package's tokenizer, set up to agree with the Rust library that wrote the files. `split` is the pattern of
 * words, which only tokenizer.json holds itself.
 */
export function readTokenizerFile(path: string, config: TokenizerConfig, split?: string): Tokenizer {
  try {
    const file = tokenizerFile.parse(asTokenizerJson(path, config, split));
    const added_tokens = allAddedTokens(file, config);
    const tokenizer = new Tokenizer(
      { ...file, added_tokens, pre_tokenizer: withUnicodeClasses(file.pre_tokenizer) },
      {},
    );
    keepByteOrderMarks(tokenizer.decoder);
    mergeByRank(tokenizer.model);
    return tokenizer;
  } catch (error) {
    if (error instanceof Refusal) throw error;
    const cause =
      error instanceof z.ZodError ? `bad ${error.issues[0]?.path.join(".") || "top level"}` : messageOf(error);
    throw new Refusal(`${path} is damaged or is not a tokenizer that coli reads (${cause}). Download it again.`);
  }
}

function asTokenizerJson(path: string, config: TokenizerConfig, split: string | undefined): unknown {
  const [name, text] = [basename(path), readCheckpointText(path)];
  const merges = (): string => readCheckpointText(join(dirname(path), MERGES));
  if (name === TOKENIZER) return JSON.parse(text);
  if (split) return name === RANKS ? fromRanks(text, split) : fromMerges(text, merges(), split);
  if (name === VOCABULARY && /^GPT2Tokenizer(Fast)?$/.test(config.className))
    return fromMerges(text, merges(), BYTE_LEVEL_WORDS);
  throw new Refusal(
    `${path} does not say how text is split into words, and neither does this model's family. Add a ${TOKENIZER}, or give token ids with --ids.`,
  );
}

/** As in transformers, the config's added tokens win, and a vocabulary entry that it names (`eos_token`) is special. */
function allAddedTokens(file: z.infer<typeof tokenizerFile>, config: TokenizerConfig): AddedToken[] {
  const vocabulary = isRecord(file.model.vocab) ? file.model.vocab : {};
  const named = Object.values(config.specialTokens).flatMap((content): AddedToken[] => {
    const id = vocabulary[content];
    return typeof id === "number" ? [{ id, content, special: true, normalized: false }] : [];
  });
  return [
    ...new Map([...named, ...file.added_tokens, ...config.addedTokens].map((token) => [token.id, token])).values(),
  ];
}

/**
 * The package's built-in patterns use JavaScript's `\d` and `\s`, which differ from Rust's on non-ASCII digits, U+0085
 * and U+FEFF. It translates the pattern of a Split faithfully, so those stages are spelt as Splits.
 */
function withUnicodeClasses(step: unknown): unknown {
  if (!isRecord(step)) return step;
  if (Array.isArray(step.pretokenizers)) return { ...step, pretokenizers: step.pretokenizers.map(withUnicodeClasses) };
  if (step.type === "Digits") return splitStage(step.individual_digits ? "\\p{N}" : "\\p{N}+");
  if (step.type === "ByteLevel" && step.use_regex !== false && !step.add_prefix_space) {
    return { type: "Sequence", pretokenizers: [splitStage(BYTE_LEVEL_WORDS), { ...step, use_regex: false }] };
  }
  return step;
}

/**
 * tiktoken has no list of merges: any two neighbours that spell a token join, the lowest id first. A list can't always
 * say that, so Colibrì's tokenizer.json leaves it empty. The package asks for a pair's rank by its JSON.
 */
function mergeByRank(model: Tokenizer["model"]): void {
  if (!(model instanceof BPE) || model.merges.length > 0 || !model.ignore_merges) return;
  const vocabulary = model.config.vocab as Record<string, number>;
  model.bpe_ranks.get = (pair: string): number | undefined => {
    const joined = (JSON.parse(pair) as string[]).join("");
    return Object.hasOwn(vocabulary, joined) ? vocabulary[joined] : undefined;
  };
}

/** The package's byte fallback drops U+FEFF from the start of every run of bytes. */
function keepByteOrderMarks(decoder: Decoder | null): void {
  if (decoder instanceof SequenceDecoder) decoder.decoders.forEach(keepByteOrderMarks);
  if (decoder instanceof ByteFallbackDecoder) decoder.text_decoder = new TextDecoder("utf-8", { ignoreBOM: true });
}

import { ByteFallbackDecoder, type Decoder, SequenceDecoder, Tokenizer } from "@huggingface/tokenizers";
import { z } from "zod";
import { messageOf, Refusal } from "../errors.ts";
import { isRecord } from "../files.ts";
import { readCheckpointText } from "./checkpoint-text.ts";
import type { AddedToken, TokenizerConfig } from "./tokenizer-config.ts";

const stage = z.looseObject({}).nullable().default(null);
const tokenizerFile = z.object({
  model: z.looseObject({ vocab: z.custom<object>((value) => typeof value === "object" && value !== null) }),
  added_tokens: z.array(z.looseObject({ id: z.int32().nonnegative(), content: z.string() })).default([]),
  normalizer: stage,
  pre_tokenizer: stage,
  post_processor: stage,
  decoder: stage,
});

const BYTE_LEVEL_WORDS = String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;

/** Builds the package's tokenizer from tokenizer.json, set up to agree with the Rust library that wrote the file. */
export function readTokenizerFile(path: string, config: TokenizerConfig): Tokenizer {
  const text = readCheckpointText(path);
  try {
    const file = tokenizerFile.parse(JSON.parse(text));
    const added_tokens = allAddedTokens(file, config);
    const tokenizer = new Tokenizer(
      { ...file, added_tokens, pre_tokenizer: withUnicodeClasses(file.pre_tokenizer) },
      {},
    );
    keepByteOrderMarks(tokenizer.decoder);
    return tokenizer;
  } catch (error) {
    const cause =
      error instanceof z.ZodError ? `bad ${error.issues[0]?.path.join(".") || "top level"}` : messageOf(error);
    throw new Refusal(`${path} is damaged or is not a tokenizer that coli reads (${cause}). Download it again.`);
  }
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
  const split = (Regex: string): object => ({ type: "Split", pattern: { Regex }, behavior: "Isolated", invert: false });
  if (Array.isArray(step.pretokenizers)) return { ...step, pretokenizers: step.pretokenizers.map(withUnicodeClasses) };
  if (step.type === "Digits") return split(step.individual_digits ? "\\p{N}" : "\\p{N}+");
  if (step.type === "ByteLevel" && step.use_regex !== false && !step.add_prefix_space) {
    return { type: "Sequence", pretokenizers: [split(BYTE_LEVEL_WORDS), { ...step, use_regex: false }] };
  }
  return step;
}

/** The package's byte fallback drops U+FEFF from the start of every run of bytes. */
function keepByteOrderMarks(decoder: Decoder | null): void {
  if (decoder instanceof SequenceDecoder) decoder.decoders.forEach(keepByteOrderMarks);
  if (decoder instanceof ByteFallbackDecoder) decoder.text_decoder = new TextDecoder("utf-8", { ignoreBOM: true });
}

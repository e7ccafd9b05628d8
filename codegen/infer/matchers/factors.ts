// Multipliers and caps, which leave no trace in the tensors.
import { type Candidate, type Code, code, doubt, language } from "../code.ts";
import { field, inverse, isPositive, type Keys } from "../keys.ts";
import type { TermName } from "../terms.ts";

export const FLOAT = language("Float");
export const UNSCALED: Candidate = { code: "1", says: "none", implied: true };

/** A key with the factor's words is likeliest, then `usual`, then any unexplained key. */
export function factor(
  keys: Keys,
  about: string,
  name: TermName,
  usual: readonly Candidate[] = [UNSCALED],
  forms: (key: Candidate) => Candidate[] = (key) => [key],
): Code {
  const { named, others } = keys.factors(name);
  return doubt(about, "float", [...named.flatMap(forms), ...usual, ...others.flatMap(forms)]);
}

export function logitScale(keys: Keys): Code {
  const forms = (key: Candidate): Candidate[] =>
    /scaling|divi/.test(key.says) ? [inverse(key), key] : [key, inverse(key)];
  return factor(keys, "the logits' factor", "logitScale", [UNSCALED], forms);
}

export function embeddingScale(keys: Keys, hidden: Code): Code {
  const root = { code: code`${FLOAT}.of(${hidden}).pow(0.5)`, says: "the root of the hidden size" };
  return factor(keys, "the embedding's factor", "embeddingScale", [UNSCALED, root]);
}

export function attentionScale(keys: Keys, headDim: Code): Code {
  const power = (exponent: number): Code => code`${FLOAT}.of(${headDim}).pow(${String(exponent)})`;
  const forms = (key: Candidate): Candidate[] => {
    const root = { code: code`${key.code}.pow(-0.5)`, says: `1 / the root of ${key.says}` };
    return keys.number(key.says) > 1 ? [root, key] : [key];
  };
  const usual = [
    { code: power(-0.5), says: "1 / the root of a head's size", implied: true },
    { code: power(-1), says: "1 / a head's size" },
  ];
  return factor(keys, "the attention scores' factor", "attentionScale", usual, forms);
}

/** A bound that is off at 0, if the config sets one. */
export function cap(keys: Keys, about: string, name: TermName): Code | undefined {
  const [key] = keys.named(name, isPositive);
  if (!key) return undefined;
  return doubt(about, "float", [
    { code: field(name, "float", [key], ".signed().default(0)"), says: key },
    { code: "0", says: "none", implied: true },
  ]);
}

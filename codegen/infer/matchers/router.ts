import { block, type Candidate, type Code, code, doubt, literal, type Options, options } from "../code.ts";
import { field, isFlag, isPositive, isSize, type Keys } from "../keys.ts";
import type { Module } from "../tensors.ts";
import { factor } from "./factors.ts";
import { type Match, type Site, saying } from "./matcher.ts";

function topK(keys: Keys, count: number): Code {
  const fits = (value: unknown): boolean => isSize(value) && value <= count;
  const [named] = keys.named("topK", fits);
  if (named) return keys.size("topK", keys.number(named));
  const found = keys.nameless("topK", fits).map((key) => ({ code: field("topK", "count", [key]), says: key }));
  const usual = [2, 1, 4, 8].filter(fits).map((k) => ({ code: String(k), says: `${k}, as no key has it` }));
  return doubt("how many experts a token gets", "int", found.length > 0 ? found : usual);
}

function renormalise(keys: Keys): Code {
  const [key] = keys.named("renormalise", isFlag);
  const value = keys.get(key);
  const read = (each: string): Candidate => ({
    code: field("renormalise", "flag", [each], keys.get(each) ? ".default(true)" : ""),
    says: `as ${each} says (${keys.get(each)} here)`,
  });
  return doubt("whether the chosen experts' weights are renormalised", "bool", [
    key ? read(key) : undefined,
    value !== true && { code: "true", says: "always", pins: { norm_topk_prob: true } },
    value !== false && { code: "false", says: "never", pins: { norm_topk_prob: false } },
  ]);
}

/** `router` with each way of ranking groups of experts. */
function grouped(keys: Keys, rankings: readonly string[], router: (groups?: Code) => Code): Code {
  const [[count], [kept]] = [keys.named("groups", isSize), keys.named("keptGroups", isSize)];
  if (!count || !kept) return router();
  const sizes = {
    count: keys.int("groups", [count], ".default(1)"),
    kept: keys.int("keptGroups", [kept], ".default(1)"),
  };
  return doubt("what ranks a group of experts", "block", [
    ...rankings.map((by) => ({
      code: router(options({ ...sizes, by: by === "best" ? literal(by) : undefined })),
      says: by === "best" ? "its best expert" : "its best two experts",
    })),
    { code: router(), says: "nothing" },
  ]);
}

/** `prefix` goes ahead of the tensors' names. */
export function matchRouter(module: Module, { keys, width }: Site, count: number, prefix: string): Match | undefined {
  const scorers = module.modules(
    (shape, name) => String(shape) === `${count},${width}` && !/shared|experts/.test(name),
  );
  const at = scorers.find((name) => /gate|rout/.test(name)) ?? scorers[0];
  if (!at) return undefined;
  module.takeWeights(at);
  const logitBias = module.take(`${at}.bias`);
  const bias = module
    .names()
    .find((name) => /bias/.test(name) && [`${count}`, `1,${count}`].includes(`${module.shape(name)}`));
  const biasAsRow = bias && module.shape(bias)?.length === 2 ? "true" : undefined;
  if (bias) module.take(bias);

  const head = { at: literal(prefix + at), topK: topK(keys, count) };
  const weights = (implied: boolean): Options["entries"] => ({
    renormalise: renormalise(keys),
    scale: factor(keys, "the routed experts' factor", "routedScale", [{ code: "1", says: "none", implied }]),
  });
  const pins = (score: string): Record<string, string> => ({
    scoring_func: score === "root-softplus" ? "sqrtsoftplus" : score,
  });
  const biased = (score: string): Candidate => ({
    says: score,
    pins: pins(score),
    code: grouped(keys, ["best-two", "best"], (groups) =>
      block("biased-router", "biasedRouter", {
        ...head,
        bias: literal(prefix + bias),
        biasAsRow,
        score: score === "sigmoid" ? undefined : literal(score),
        ...weights(false),
        groups,
      }),
    ),
  });
  const plain = (score: string): Candidate => ({
    says: score,
    pins: pins(score),
    code: grouped(keys, ["best"], (groups) =>
      block(`${score}-router`, `${score}Router`, {
        ...head,
        logitBias: logitBias ? "true" : undefined,
        ...weights(true),
        groups,
      }),
    ),
  });
  const hint = String(keys.get(keys.named("scoring", (value) => typeof value === "string")[0]));
  const scores = bias ? ["sigmoid", "softmax", "root-softplus"].map(biased) : ["softmax", "sigmoid"].map(plain);
  const jitter = [...keys.values].find(([key, value]) => /^rout\w*jitter\w*$/.test(key) && isPositive(value))?.[0];
  const margin = jitter && !bias && !logitBias && code`${keys.float("jitter", jitter)}.times(2)`;
  return {
    says: saying("a router", [bias && "with a correction bias", logitBias && "with a bias"]),
    code: doubt("the router's scores", "block", [
      ...scores.filter(({ says }) => hint.endsWith(says)),
      ...scores,
      !!margin && {
        code: block("margin-router", "marginRouter", { ...head, margin }),
        says: "a softmax within a margin",
      },
    ]),
  };
}

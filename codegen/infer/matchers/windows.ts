// Which layers attend only the last tokens.
import { type Candidate, type Code, code, doubt, LAYER, local } from "../code.ts";
import { field, isFlag, isSize, isWhole } from "../keys.ts";
import {
  kindLists,
  kindRule,
  kindsOf,
  negated,
  numberRules,
  type Rule,
  ruleFor,
  unlistedGuess,
} from "../layer-rules.ts";
import type { Site } from "./matcher.ts";

export interface Windows {
  readonly size: Code;
  /** This checkpoint has layers of both kinds. */
  readonly isMixed: boolean;
  /** Whether the current layer slides, where the config has a list that says. */
  readonly slides?: Code | undefined;
}

const SLIDING = /sliding|local|window|swa/;

export function windowsOf({ keys, layers }: Site): Windows | undefined {
  const isListed = kindLists(keys, layers).some((each) =>
    (keys.get(each) as string[]).some((name) => SLIDING.test(name)),
  );
  const [key] = [
    ...keys.named("window", (value) => value === null || isWhole(value)),
    ...(isListed ? keys.nameless("window", isSize) : []),
  ];
  const [toggle] = keys.named("windowed", isFlag);
  // A window that is switched off shows nothing of its rule, so the switch gets pinned instead.
  if (!key || keys.get(toggle) === false) return undefined;
  const tokens = field("window", "int", [key], ".atLeast(0).default(0)");
  const size = toggle ? code`${field("windowed", "flag", [toggle])}.pick(${tokens}, 0)` : tokens;
  const pins = { use_sliding_window: true, layer_types: null };
  const where = (rule: Candidate): Candidate => ({ code: code`${rule.code}.pick(${size}, 0)`, says: rule.says, pins });
  const numbers = (words: RegExp, test = isSize): string[] => keys.where(test).filter((each) => words.test(each));
  const rules = [
    ...numbers(/window.*layers/, isWhole).map((each) => numberRules(keys, each).from),
    ...numbers(/^(sliding|window).*pattern|global.*every/).map((each) => negated(numberRules(keys, each).every)),
  ];

  const list = kindLists(keys, layers).find((each) => kindsOf(keys, each).some((name) => SLIDING.test(name)));
  const all = [...Array(layers).keys()];
  const wanted = all.filter((layer) => SLIDING.test((keys.get(list) as string[] | undefined)?.[layer] ?? ""));
  const isMixed = wanted.length > 0 && wanted.length < layers;
  const fits = (rule: Rule): boolean => all.every((layer) => rule.holds(layer) === wanted.includes(layer));
  const period = all.findIndex((layer) => !wanted.includes(layer)) + 1;
  const periodic = {
    code: code`${LAYER}.plus(1).isMultipleOf(${String(period)}).not()`,
    says: `all but the last of every ${period}`,
    holds: (layer: number) => (layer + 1) % period !== 0,
  };
  const likely = rules.find(fits) ?? (list && isMixed && fits(periodic) ? unlistedGuess(list, periodic) : undefined);
  const names = list ? kindsOf(keys, list).filter((name) => SLIDING.test(name)) : [];
  const listed = isMixed
    ? ruleFor(keys, "sliding layers", { wanted, among: all, topic: /sliding|window|global|layer_types/, likely })
    : list && kindRule(keys, list, names, likely);
  const slides = listed ? local("slides", listed.code) : undefined;
  const everywhere = { code: size, says: "every layer", pins };
  const even = { code: code`${LAYER}.isMultipleOf(2)`, says: "even layers" };
  return {
    isMixed,
    slides,
    size: doubt(`which layers keep to ${key}`, "int", [
      ...(listed && slides ? [where({ ...listed, code: slides })] : rules.map(where)),
      (!listed || wanted.length < layers) && everywhere,
      !listed && where(even),
      { code: "0", says: "none", implied: true },
    ]),
  };
}

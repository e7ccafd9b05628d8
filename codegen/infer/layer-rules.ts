// The rule in a config that says which layers are of one kind.

import { camelCase } from "../language/names.ts";
import { type Candidate, type Code, call, code, type Field, guess, LAYER, language, literal } from "./code.ts";
import { field, isSize, isWhole, type Keys } from "./keys.ts";

export interface Rule extends Candidate {
  holds(layer: number): boolean;
}

const KIND = /^[\w.+-]+$/;

function nameOf(key: string): string {
  const name = camelCase((key.split(".").at(-1) as string).toLowerCase());
  return /^[a-z]+[A-Z]/.test(name) ? name : camelCase(`rule_${name}`);
}

export function negated({ code: test, says, holds }: Rule): Rule {
  return { code: code`${test}.not()`, says: `not ${says}`, holds: (layer) => !holds(layer) };
}

function both(a: Rule, b: Rule): Rule {
  return {
    code: code`${a.code}.and(${b.code})`,
    says: `${a.says}, and ${b.says}`,
    holds: (layer) => a.holds(layer) && b.holds(layer),
  };
}

/** The ways in which one number could divide the layers. */
export function numberRules(keys: Keys, key: string): Record<"from" | "upTo" | "every" | "everyFromFirst", Rule> {
  const value = keys.number(key);
  const bound = field(nameOf(key), "int", [key], `.atLeast(0).default(${value})`);
  const step = field(nameOf(key), "int", [key], `.default(${value || 1})`);
  const rule = (test: Code, says: string, holds: Rule["holds"]): Rule => ({ code: test, says, holds });
  return {
    from: rule(code`${LAYER}.ge(${bound})`, `from layer ${key} on`, (layer) => layer >= value),
    upTo: rule(code`${LAYER}.le(${bound})`, `up to layer ${key}`, (layer) => layer <= value),
    every: rule(
      code`${LAYER}.plus(1).isMultipleOf(${step})`,
      `the last of every ${key}`,
      (at) => (at + 1) % value === 0,
    ),
    everyFromFirst: rule(code`${LAYER}.isMultipleOf(${step})`, `the first of every ${key}`, (at) => at % value === 0),
  };
}

export function listRules(keys: Keys, key: string): Record<"listed" | "listedFromOne" | "marked", Rule> {
  const items = keys.get(key) as number[];
  const list = field(nameOf(key), "ints", [key]);
  return {
    listed: { code: code`${list}.has(${LAYER})`, says: `listed in ${key}`, holds: (layer) => items.includes(layer) },
    listedFromOne: {
      code: code`${list}.has(${LAYER}.plus(1))`,
      says: `listed in ${key}, from 1`,
      holds: (layer) => items.includes(layer + 1),
    },
    marked: { code: code`${list}.at(${LAYER}).gt(0)`, says: `marked in ${key}`, holds: (at) => (items[at] ?? 0) > 0 },
  };
}

export const isNumbers = (value: unknown): boolean => Array.isArray(value) && value.every(isWhole);

/** The keys that have a name for each layer. */
export function kindLists(keys: Keys, layers: number): string[] {
  const isKind = (item: unknown): boolean => typeof item === "string" && KIND.test(item);
  return keys.where((value) => Array.isArray(value) && value.length >= layers && value.every(isKind));
}

/** The names in such a list, and those that the rest of the config says that other sizes have. */
export function kindsOf(keys: Keys, key: string): string[] {
  const seen = [...new Set(keys.get(key) as string[])].sort();
  const mayWindow = keys.named("window", () => true).length > 0 && keys.get("use_sliding_window") !== false;
  if (`${seen}` === "full_attention" && mayWindow) return ["full_attention", "sliding_attention"];
  if (`${seen}` === "sliding_attention") return ["full_attention", "sliding_attention"];
  return `${seen}` === "sparse" && expertRule(keys) ? ["dense", "sparse"] : seen;
}

/** It refuses any other name. */
export function kindsField(keys: Keys, key: string): Field {
  const definition = call(language("layerKinds"), literal(kindsOf(keys, key)), literal(key));
  return { kind: "field", name: nameOf(key), keys: [key], definition };
}

/** Layers with one of these names. `unlisted` answers for a config without the list. */
export function kindRule(keys: Keys, key: string, names: readonly string[], unlisted?: Rule): Rule {
  const kinds = keys.get(key) as string[];
  const list = kindsField(keys, key);
  return {
    code: code`${list}.is(${literal(names.length === 1 ? names[0] : names)}, ${unlisted?.code ?? "false"})`,
    says: `${key} is ${names.join(" or ")}${unlisted ? `, or without it ${unlisted.says}` : ""}`,
    holds: (layer) => names.includes(kinds[layer] as string),
  };
}

/** All that the config says, in the usual words, of which layers have experts. A layer must meet every clause. */
function expertClauses(keys: Keys): Rule[] {
  const numbers = (words: RegExp, test = isWhole): string[] => keys.where(test).filter((key) => words.test(key));
  const lists = (words: RegExp): string[] => keys.where(isNumbers).filter((key) => words.test(key));
  return [
    ...numbers(/first.*dense|dense.*layers|moe.*start|first.*moe/).map((key) => numberRules(keys, key).from),
    ...numbers(/moe.*end/).map((key) => numberRules(keys, key).upTo),
    ...numbers(/sparse_step|moe.*(interval|step)/, isSize).map((key) => numberRules(keys, key).every),
    ...lists(/mlp_only|dense.*layers/).map((key) => negated(listRules(keys, key).listed)),
  ];
}

export function expertRule(keys: Keys): Rule | undefined {
  const clauses = expertClauses(keys);
  return clauses.length > 0 ? clauses.reduce(both) : undefined;
}

/** A rule that merely fits this list, for configs that have none. */
export function unlistedGuess(list: string, rule: Rule): Rule {
  return { ...rule, code: guess(`the layers of a config without ${list}`, rule.says, rule.code) };
}

/** Every rule of one key, those with the topic's words first. */
function simpleRules(keys: Keys, topic: RegExp): Rule[] {
  const aboutLayers = /layer|first|interval|step|freq|period|every|pattern|dense|start/;
  const byTopic = (a: string, b: string): number => Number(topic.test(b)) - Number(topic.test(a));
  const numbers = keys.free("layers", isWhole).filter((key) => aboutLayers.test(key));
  const rules = [...keys.where(isNumbers), ...numbers, ...keys.nameless("layers", isWhole)]
    .toSorted(byTopic)
    .flatMap((key) => {
      const value = keys.get(key) as number | number[];
      if (!Array.isArray(value)) return Object.values(numberRules(keys, key));
      const isMask = new Set(value).size < value.length;
      return isMask ? [listRules(keys, key).marked] : Object.values(listRules(keys, key));
    });
  return [...rules, ...rules.map(negated)];
}

/** What tells the `wanted` layers from the rest of `among`. `topic` has the words of the keys to try first. */
export function ruleFor(
  keys: Keys,
  about: string,
  { wanted, among, topic, likely }: { wanted: number[]; among: number[]; topic: RegExp; likely?: Rule | undefined },
): Candidate {
  const fits = (rule: Rule): boolean => among.every((layer) => rule.holds(layer) === wanted.includes(layer));
  const fitting = simpleRules(keys, topic).filter(fits);
  const rule = likely && fits(likely) ? likely : fitting[0];
  const [listed] = kindLists(keys, Math.max(...among) + 1)
    .toSorted((a, b) => Number(topic.test(b)) - Number(topic.test(a)))
    .map((key) => {
      const names = new Set(wanted.map((layer) => (keys.get(key) as string[])[layer] as string));
      const related = rule && topic.test(rule.says) ? unlistedGuess(key, rule) : undefined;
      return kindRule(keys, key, [...names], rule === likely ? rule : related);
    })
    .filter(fits);
  if (listed) return listed;
  if (rule === likely && rule) return rule;
  if (rule) return { says: rule.says, code: guess(`the rule for ${about}`, rule.says, rule.code) };
  const tests = wanted.map((layer): Code => code`${LAYER}.eq(${String(layer)})`);
  const says = `no key explains layers ${wanted.join(", ")}, so every size gets those`;
  const any = tests.reduce((a, b) => code`${a}.or(${b})`);
  return { says, code: guess(`the rule for ${about}`, says, any) };
}

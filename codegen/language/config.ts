import type { ConfigField, Pin, ReadOver, Term } from "../model.ts";
import { ListField, Pinned } from "./fields.ts";
import { Mistake, under } from "./mistake.ts";
import { camelCase, firstFree, isFieldName, snakeCase } from "./names.ts";
import { type Node, Value } from "./values.ts";

/** Fields, values derived from them, pins, and groups of these. */
export interface ConfigGroup {
  readonly [name: string]: Value | ListField | Pinned | ConfigGroup;
}

/** A descriptor's config, flattened: it names each field once and turns symbolic values into plain terms. */
export class Config {
  /** Each comes after the fields that it depends on. */
  readonly fields: ConfigField[] = [];
  readonly pins: Pin[] = [];
  private readonly names = new Map<Node, string>();
  private readonly lowered = new Set<Node>();

  constructor(group: ConfigGroup) {
    this.name(group, []);
    for (const [node, name] of [...this.names]) under(`config.${name}`, () => this.lower(node));
  }

  private name(group: ConfigGroup, path: readonly string[]): void {
    for (const [key, entry] of Object.entries(group)) {
      const name = camelCase([...path, key].join("_"));
      const field = ["config", ...path, key].join(".");
      if (entry instanceof Pinned) {
        this.pins.push(entry.pin);
      } else if (entry instanceof Value || entry instanceof ListField) {
        if (!isFieldName(name) || !this.isFree(name)) {
          throw new Mistake(field, "needs a camelCase name of its own that is no keyword of C or TypeScript");
        }
        if (entry.node.kind !== "constant" && !this.names.has(entry.node)) this.names.set(entry.node, name);
      } else if (entry && Object.getPrototypeOf(entry) === Object.prototype) {
        this.name(entry, [...path, key]);
      } else {
        throw new Mistake(field, 'must be a field, such as int("hidden_size")');
      }
    }
  }

  private isFree(name: string): boolean {
    return ![...this.names.values()].some((taken) => snakeCase(taken) === snakeCase(name));
  }

  lower(node: Node): Term {
    if (node.kind === "read" && !this.names.has(node)) {
      const key = camelCase(node.read.keys[0] as string);
      this.names.set(
        node,
        firstFree([key, camelCase(`key_${key}`)], (name) => isFieldName(name) && this.isFree(name)),
      );
    }
    const name = this.names.get(node);
    if (name === undefined) return this.lowerInPlace(node);
    if (!this.lowered.has(node)) {
      this.fields.push({ name, ...this.define(node) });
      this.lowered.add(node);
    }
    return { kind: "field", name };
  }

  private lowerInPlace(node: Node): Term {
    return node.kind === "apply" ? { ...node, args: node.args.map((arg) => this.lower(arg)) } : (node as Term);
  }

  private define(node: Node): ReadOver<Term> | Omit<ConfigField & { kind: "derived" }, "name"> {
    if (node.kind !== "read") {
      return { kind: "derived", type: "type" in node ? node.type : "int", value: configOnly(this.lowerInPlace(node)) };
    }
    const { read } = node;
    if (read.kind !== "int" && read.kind !== "float") return read;
    const { absent, ...rest } = read;
    return absent ? { ...rest, absent: configOnly(this.lower(absent)) } : rest;
  }

  /** A term in the words of config.json, for messages to people who run a model. */
  describe(term: Term): string {
    if (term.kind === "constant") return String(term.value);
    // Its other arguments are only bounds.
    if (term.kind === "apply" && term.op === "int") return this.describe(term.args[0] as Term);
    if (term.kind === "apply") return `(${term.args.map((arg) => this.describe(arg)).join(` ${term.op} `)})`;
    if (term.kind !== "field") return term.kind === "index" ? `the ${term.name}` : term.member.name;
    const field = this.fields.find(({ name }) => name === term.name) as ConfigField;
    return field.kind === "derived" ? this.describe(field.value) : (field.keys[0] as string);
  }
}

export function dependsOn(term: Term, index: "layer" | "expert"): boolean {
  if (term.kind === "apply") return term.args.some((arg) => dependsOn(arg, index));
  return term.kind === "flag" ? term.member.scope === index : term.kind === "index" && term.name === index;
}

export function configOnly(term: Term): Term {
  if (dependsOn(term, "layer") || dependsOn(term, "expert")) {
    throw new Mistake("", "can't depend on the layer or expert here");
  }
  return term;
}

// Writes code out as a descriptor, with one candidate for each doubt or, for a probe, with all of them.
import { firstFree } from "../language/names.ts";
import { type Choices, type Code, chosen, type Doubt, type Field, literal, type Options } from "./code.ts";

export interface Printing {
  readonly choices: Choices;
  /** The comment on each doubt that is still a guess. */
  readonly comments?: ReadonlyMap<string, string>;
  /** Doubts that the engine settles at load time, by the config key `probeKey(index)`, and at-load-time.ts's path. */
  readonly probed?: { readonly doubts: readonly Doubt[]; readonly from: string };
}

export interface Parts {
  /** The keys ahead of `config`. */
  readonly head: Options["entries"];
  /** Gives several fields at once. */
  readonly common?: { readonly spread: Code; readonly fields: readonly Field[] } | undefined;
  /** Fields that only refuse. */
  readonly guards: readonly Field[];
  readonly middle: Options["entries"];
  readonly model: Code;
  readonly tail: Options["entries"];
}

export const probeKey = (index: number): string => `coli_probe_${index}`;

class Printer {
  readonly imports = new Map<string, Set<string>>();
  readonly fields = new Map<string, string>();
  readonly locals = new Map<string, string>();
  private pending: string[] = [];
  private readonly commented = new Set<string>();

  constructor(private readonly printing: Printing) {}

  text(node: Code): string {
    if (typeof node === "string") return node;
    if (!("kind" in node)) return node.map((part) => this.text(part)).join("");
    switch (node.kind) {
      case "imported":
        this.imports.set(node.from, (this.imports.get(node.from) ?? new Set<string>()).add(node.name));
        return node.name;
      case "field":
        return `c.${this.fieldName(node)}`;
      case "local": {
        const [comments, value] = this.withComments(node.value);
        if (!this.locals.has(node.name)) this.locals.set(node.name, `${comments}const ${node.name} = ${value};`);
        return node.name;
      }
      case "options": {
        const lines = this.entries(node.entries);
        const spread = /^\.\.\.([\w.]+), $/.exec(lines)?.[1];
        if (spread) return spread;
        return lines.includes("\n") || lines.length > 100 ? `{\n${lines}}` : `{ ${lines} }`;
      }
      case "doubt":
        return this.doubt(node);
    }
  }

  /** Fields that `commonConfig` gives have no definition of their own. */
  private readonly names = new Map<string, string>();

  reserve({ name, keys }: Field): void {
    this.names.set(`${name} ${keys}`, name);
  }

  fieldName({ name, keys, definition }: Field): string {
    const known = this.names.get(`${name} ${keys}`);
    if (known) return known;
    const free = firstFree([name], (each) => ![...this.names.values()].includes(each));
    this.names.set(`${name} ${keys}`, free);
    this.fields.set(free, this.text(definition));
    return free;
  }

  private doubt(node: Doubt): string {
    const { doubts = [], from = "" } = this.printing.probed ?? {};
    const index = doubts.findIndex(({ about }) => about === node.about);
    if (index < 0) {
      this.note(node);
      return this.text(chosen(node, this.printing.choices).code);
    }
    const chooser = this.text({ kind: "imported", name: "atLoadTime", from });
    const candidates = node.candidates.map(({ code }) => this.text(code));
    return `${chooser}.${node.type}("${probeKey(index)}", [${candidates.join(", ")}])`;
  }

  private note({ about }: Doubt): void {
    const comment = this.printing.comments?.get(about);
    if (comment && !this.commented.has(about)) this.pending.push(`// ${comment.replace(/[^ -~]/g, "?")}\n`);
    this.commented.add(about);
  }

  /** The comments of the guesses that are in no option of their own. */
  private withComments(node: Code): [comments: string, text: string | undefined] {
    const outer = this.pending;
    this.pending = [];
    const isDoubt = typeof node === "object" && "kind" in node && node.kind === "doubt";
    const implied = isDoubt && !this.printing.probed && chosen(node, this.printing.choices).implied;
    if (implied) this.note(node);
    const text = implied ? undefined : this.text(node);
    const comments = this.pending.join("");
    this.pending = outer;
    return [comments, text];
  }

  entries(entries: Options["entries"]): string {
    const lines = Object.entries(entries).map(([key, value]) => {
      if (value === undefined) return "";
      const [comments, text] = this.withComments(value);
      const name = /^[A-Za-z_]\w*$/.test(key) ? `${key}: ` : `${literal(key)}: `;
      const entry = text === undefined ? "" : key === "..." ? `...${text}, ` : `${text === key ? "" : name}${text}, `;
      return comments ? `\n${comments}${entry}` : entry;
    });
    return lines.join("").replaceAll("\n\n", "\n").replace(/^\n/, " \n");
  }
}

/** Not yet formatted. */
export function printDescriptor({ head, common, guards, middle, model, tail }: Parts, printing: Printing): string {
  const printer = new Printer(printing);
  printer.text({ kind: "imported", name: "defineFamily", from: "coli" });
  for (const field of common?.fields ?? []) printer.reserve(field);
  const spread = common ? `...${printer.text(common.spread)},\n` : "";
  const blocks = printer.text(model);
  const locals = [...printer.locals.values()].join("\n");
  const body = locals ? `{\n${locals}\nreturn ${blocks};\n}` : blocks;
  const [before, between, after] = [head, middle, tail].map((entries) => printer.entries(entries));
  for (const field of guards) printer.fieldName(field);
  const fields = [...printer.fields].map(([name, definition]) => `${name}: ${definition},\n`).join("");
  const byName = (a: string, b: string): number => a.localeCompare(b, "en", { caseFirst: "upper" });
  // Biome's order: by the first letter, then capitals ahead of small letters.
  const byLetter = (a: string, b: string): number => byName(a.charAt(0), b.charAt(0)) || byName(a, b);
  const imports = [...printer.imports]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([from, names]) => `import { ${[...names].sort(byLetter).join(", ")} } from ${literal(from)};\n`);
  return `${imports.join("")}
export default defineFamily({
${before}
config: {\n${spread}${fields}}, ${between}
model: (c) => ${body}, ${after}
});
`;
}

// How Python prints and trims the values of a chat template.

/** A value of the Jinja package: a scalar, a list of these, or a Map of these. */
export interface Value {
  readonly type: string;
  readonly value: unknown;
  readonly builtins?: ReadonlyMap<string, Value>;
}

export interface JsonOptions {
  readonly indent?: number | string | null | undefined;
  readonly separators?: readonly string[] | null | undefined;
  readonly sort_keys?: boolean | undefined;
  readonly ensure_ascii?: boolean | undefined;
}

/** JavaScript's white space has U+FEFF, and lacks U+001C to U+001F and U+0085. */
const WHITE_SPACE =
  "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000";

export function strip(text: string, method: string, characters = WHITE_SPACE): string {
  let [start, end] = [0, text.length];
  if (method !== "rstrip") while (start < end && characters.includes(text.charAt(start))) start++;
  if (method !== "lstrip") while (start < end && characters.includes(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

function numberText({ type, value }: Value): string {
  const number = value as number;
  const size = Math.abs(number);
  if (type === "IntegerValue" && size < 1e21) return String(number);
  if (size !== 0 && (size < 1e-4 || size >= 1e16)) return number.toExponential().replace(/(e[+-])(\d)$/, "$10$2");
  return Number.isInteger(number) ? number.toFixed(1) : String(number);
}

const ESCAPES: Readonly<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\", " ": " " };

function quoted(text: string): string {
  const quote = text.includes("'") && !text.includes('"') ? '"' : "'";
  const escaped = text.replace(/[\p{C}\p{Z}\\]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    const [letter, digits] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
    return ESCAPES[character] ?? `\\${letter}${code.toString(16).padStart(digits, "0")}`;
  });
  return quote + escaped.replaceAll(quote, `\\${quote}`) + quote;
}

function repr(item: Value): string {
  return typeof item.value === "string" ? quoted(item.value) : str(item);
}

export function str(item: Value): string {
  const { type, value } = item;
  if (type === "NullValue") return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value === "number") return numberText(item);
  if (Array.isArray(value)) return `[${value.map(repr).join(", ")}]`;
  if (value instanceof Map)
    return `{${Array.from(value, ([key, each]) => `${quoted(key)}: ${repr(each)}`).join(", ")}}`;
  return String(value ?? "");
}

/** `json.dumps`, which is transformers' `tojson`. */
export function dumps(root: Value, { indent, separators, sort_keys, ensure_ascii }: JsonOptions = {}): string {
  const step = typeof indent === "number" ? " ".repeat(indent) : (indent ?? undefined);
  const [comma, colon] = separators ?? [step === undefined ? ", " : ",", ": "];
  function write(item: Value, margin: string): string {
    const { value } = item;
    const inner = step === undefined ? "" : margin + step;
    const around = (open: string, members: string[], close: string): string =>
      members.length === 0 ? open + close : open + inner + members.join(comma + inner) + margin + close;
    if (Array.isArray(value))
      return around(
        "[",
        value.map((each) => write(each, inner)),
        "]",
      );
    if (value instanceof Map) {
      const keys = sort_keys ? [...value.keys()].sort() : [...value.keys()];
      return around(
        "{",
        keys.map((key) => JSON.stringify(key) + colon + write(value.get(key), inner)),
        "}",
      );
    }
    return typeof value === "number" ? numberText(item) : JSON.stringify(value ?? null);
  }
  const text = write(root, step === undefined ? "" : "\n");
  if (!ensure_ascii) return text;
  return text.replace(/[\x7f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

// How a family's models write their replies, as plain data. Descriptors declare it, and gateway/text reads by it.

export type TemplateScalar = string | number | boolean;

export interface Markers {
  readonly open: string;
  readonly close: string;
}

/** Line breaks around a marker are what the template writes there; a reply may leave them out. */
export interface ThinkingSyntax extends Markers {
  /** The template's variable for it, where that is not `enable_thinking`. */
  readonly switch?:
    | { readonly variable: string; readonly on: TemplateScalar; readonly off: TemplateScalar }
    | undefined;
  /** The template's variable, and its value for each level that a request may name. */
  readonly effort?:
    | { readonly variable: string; readonly levels: Readonly<Record<string, TemplateScalar>> }
    | undefined;
}

/** Each pattern is the text that the model writes, with `{fields}` in it. */
export interface ToolSyntax {
  /** Where a family has several: text that only the templates of this one hold. */
  readonly when?: string | undefined;
  /** Around all of a reply's `{calls}`. */
  readonly section?: string | undefined;
  /**
   * `{name}`, perhaps `{index}`, and then `{arguments}` or their `{json}`. Or a JSON `{object}` with the name and the
   * arguments, or a `{list}` of those.
   */
  readonly call: string;
  /** What models also write in place of the marker that begins the calls. */
  readonly alias?: string | undefined;
  /** One of the `{arguments}`: `{key}`, perhaps its JSON `{type}` or `{isString}`, and `{value}`. */
  readonly argument?: string | undefined;
  /** Values nest as arguments do, and a list's members have this key. Otherwise they are JSON. */
  readonly item?: string | undefined;
  /** Names and keys have `&amp;` and `&quot;`. */
  readonly escaped?: boolean | undefined;
  /** In an `{object}`. By default, "arguments". */
  readonly argumentsKey?: string | undefined;
  /** That object has no spaces. */
  readonly compact?: boolean | undefined;
  /** For templates that write a call's id where the model reads its `{name}`. `{index}` counts the conversation's calls. */
  readonly id?: string | undefined;
}

export interface ReplySyntax {
  readonly thinking?: ThinkingSyntax | undefined;
  readonly tools?: readonly ToolSyntax[] | undefined;
  /** Around the answer's text. Calls come outside it. */
  readonly answer?: Markers | undefined;
  /** Begins each part of a reply. The name of the tool follows it where that part is a call. */
  readonly header?: string | undefined;
  /** Ends the reply, ahead of the stop token. */
  readonly end?: string | undefined;
}

/** Literal text at the even places, and the names of fields at the odd ones. */
export function stepsOf(pattern: string): string[] {
  return pattern.split(/\{(\w+)\}/);
}

export function fill(pattern: string, fields: Readonly<Record<string, string | undefined>>): string {
  return pattern.replace(/\{(\w+)\}/g, (field: string, name: string) => fields[name] ?? field);
}

/** All the text that has a meaning in a reply. */
export function markersOf({ thinking, tools = [], answer, header, end }: ReplySyntax): string[] {
  const patterns = tools.flatMap(({ section, call, alias, argument }) => [section, call, alias, argument]);
  return [thinking?.open, thinking?.close, answer?.open, answer?.close, header, end, ...patterns].flatMap(
    (text) => text ?? [],
  );
}

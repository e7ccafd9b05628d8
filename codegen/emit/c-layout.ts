// Lays out C statements within 120 columns, the way clang-format does, so that generating needs no C tools.

/** Text, or a bracketed list that may break after its commas. */
export type Piece = string | { readonly open: string; readonly items: readonly Piece[]; readonly close: string };

const WIDTH = 120;

export function call(name: string, ...items: Piece[]): Piece {
  return { open: `${name}(`, items, close: ")" };
}

export function braces(prefix: string, items: readonly Piece[]): Piece {
  return { open: `${prefix}{`, items, close: "}" };
}

/** A literal that holds any text. Octal escapes end by themselves, and `?` is escaped against trigraphs. */
export function cString(text: string): string {
  const bytes = [...Buffer.from(text)].map((byte) => {
    const character = String.fromCharCode(byte);
    if (/["\\?]/.test(character)) return `\\${character}`;
    return byte >= 32 && byte < 127 ? character : `\\${byte.toString(8).padStart(3, "0")}`;
  });
  return `"${bytes.join("")}"`;
}

/** Text that stays inside a `//` comment: no line end, nor a backslash or its trigraph to join the next line. */
export function comment(text: string): string {
  return text.replace(/[\p{C}\p{Z}\\]+|\?(?=\?)/gu, " ").trim();
}

function flat(piece: Piece): string {
  return typeof piece === "string" ? piece : piece.open + piece.items.map(flat).join(", ") + piece.close;
}

/** `column` is where the piece starts, and `tail` the length of what follows it on its last line. */
function lay(piece: Piece, column: number, tail: number): string {
  if (typeof piece === "string" || column + flat(piece).length + tail <= WIDTH) return flat(piece);
  const margin = column + piece.open.length;
  const onePerLine = piece.close === "}";
  let text = piece.open;
  let at = margin;
  for (const [index, item] of piece.items.entries()) {
    const after = index === piece.items.length - 1 ? piece.close.length + tail : 1;
    if (index > 0) {
      const fits = !onePerLine && at + 2 + flat(item).length + after <= WIDTH;
      text += fits ? ", " : `,\n${" ".repeat(margin)}`;
      at = fits ? at + 2 : margin;
    }
    const laid = lay(item, at, after);
    text += laid;
    at = laid.includes("\n") ? WIDTH : at + laid.length;
  }
  return text + piece.close;
}

export function indent(depth: number): string {
  return "  ".repeat(depth);
}

export function statement(piece: Piece, depth: number): string {
  return `${indent(depth)}${lay(piece, 2 * depth, 1)};`;
}

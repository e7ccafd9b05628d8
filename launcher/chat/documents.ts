// Files whose text goes with the next message. Only --file and :file read one; a path in a message stays text.
import { readFileSync, statSync } from "node:fs";
import { basename } from "node:path";
import { messageOf, Refusal } from "../errors.ts";
import { absolutePath } from "../hub/environment.ts";
import { formatBytes } from "../progress.ts";

const MAX_BYTES = 2e6;

export function readDocument(given: string): string {
  const path = absolutePath(given);
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error("it is not a regular file");
    if (stats.size > MAX_BYTES)
      throw new Error(`it has ${formatBytes(stats.size)}, and the limit is ${formatBytes(MAX_BYTES)}`);
    const bytes = readFileSync(path);
    const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8";
    if (bytes.toString("latin1", 0, 5) === "%PDF-") throw new Error("it is a PDF, whose text `pdftotext` can extract");
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (text.includes("\0")) throw new Error("it is not text");
    return `File ${basename(path)}:\n${text.replaceAll("\r\n", "\n").trimEnd()}\n\n`;
  } catch (error) {
    throw new Refusal(`Cannot attach ${path}: ${messageOf(error)}. Name a text file in UTF-8.`);
  }
}

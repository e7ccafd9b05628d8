// Rows of float32 logits on disk: a text's worth would take gigabytes of the memory that the model needs.
import { appendFileSync, closeSync, openSync, readSync } from "node:fs";
import { messageOf, Refusal } from "../errors.ts";

export function appendRow(path: string, row: Float32Array): void {
  try {
    appendFileSync(path, new Uint8Array(row.buffer, row.byteOffset, row.byteLength));
  } catch (error) {
    const variable = process.platform === "win32" ? "TEMP" : "TMPDIR";
    throw new Refusal(
      `Cannot write ${path} (${messageOf(error)}). Use a shorter text, or set ${variable} to a folder with room.`,
    );
  }
}

export function readRow(path: string, index: number, width: number): Float32Array {
  const row = new Float32Array(width);
  const file = openSync(path, "r");
  try {
    if (readSync(file, row, 0, row.byteLength, index * row.byteLength) === row.byteLength) return row;
    throw new Refusal(`${path} ends before row ${index}. Run the command again.`);
  } finally {
    closeSync(file);
  }
}

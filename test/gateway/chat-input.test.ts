import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import fc from "fast-check";
import { expect, it } from "vitest";
import { readDocument } from "../../launcher/chat/documents.ts";
import { readEntry } from "../../launcher/chat/input.ts";
import { linesOf } from "../../launcher/chat/lines.ts";
import { harmless } from "../../launcher/chat/screen.ts";
import { scratchFolder } from "../support/commands.ts";

const scratch = scratchFolder();
const pasted = (text: string) => ({ text, pasted: true });

it.for([
  [["a\\", "b", "c"], "a\nb"],
  [['"""', ":q\\", "", '"""'], ":q\\\n"],
  [[pasted(":q"), pasted("b\\"), ""], ":q\nb\\"],
  [['"""', "a", null, "b\\"], "b"],
] as const)("the lines %j are one message, and no command", async ([lines, text]) => {
  const queue = lines.map((line) =>
    line === null ? ("dropped" as const) : typeof line === "string" ? { text: line } : line,
  );
  expect(await readEntry({ next: async () => queue.shift() })).toEqual({ text, isLine: false });
});

it("lines are the same however their bytes arrive", async () => {
  const bytes = [...Buffer.from("\uFEFFé\u2028€\r\n\nend")].map((byte) => Buffer.of(byte));
  expect(await Readable.from(linesOf(Readable.from(bytes))).toArray()).toEqual(["é\u2028€", "", "end"]);
});

it("no control character but tab and newline reaches the terminal", () => {
  expect(harmless("\x1b]0;x\x07\ta\r\n\x9b2J é")).toBe("␛]0;x␇\ta\n\uFFFD2J é");
  const isControl = (code: number) => (code < 32 && code !== 9 && code !== 10) || (code >= 127 && code < 160);
  fc.assert(
    fc.property(
      fc.uint8Array(),
      (codes) => ![...harmless(String.fromCharCode(...codes))].some((one) => isControl(one.charCodeAt(0))),
    ),
    { seed: 1 },
  );
});

it("a document is text, as editors save it", () => {
  const read = (data: string | Buffer) => {
    writeFileSync(join(scratch, "a é.txt"), data);
    return readDocument(join(scratch, "a é.txt"));
  };
  for (const encoding of ["utf8", "utf16le"] as const)
    expect(read(Buffer.from("\uFEFFé\r\nb\r\n", encoding))).toBe("File a é.txt:\né\nb\n\n");
  for (const data of ["a\0", "%PDF-1.4", Buffer.of(0xc3), "a".repeat(2e6 + 1)])
    expect(() => read(data)).toThrow("Cannot attach");
  expect(() => readDocument(scratch)).toThrow("not a regular file");
});

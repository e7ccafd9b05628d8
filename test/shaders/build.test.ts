// The compilation of shaders, which needs no Vulkan.
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { compileShaders } from "../../workspace/shaders.ts";
import { ROOT, scratchFolder } from "../support/commands.ts";

const scratch = scratchFolder();

function compileFiles(files: Record<string, string>) {
  const native = mkdtempSync(join(scratch, "native-"));
  mkdirSync(join(native, "shaders/some"), { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(native, "shaders", name), text);
  return compileShaders(native);
}

function capabilitiesOf(code: Uint32Array): number[] {
  const [HEADER_WORDS, OP_CAPABILITY] = [5, (2 << 16) | 17];
  const found: number[] = [];
  for (let at = HEADER_WORDS; code[at] === OP_CAPABILITY; at += 2) found.push(code[at + 1] as number);
  return found;
}

it("asks a device for nothing but buffer addresses", () => {
  const [SHADER, PHYSICAL_STORAGE_BUFFER_ADDRESSES] = [1, 5347];
  const shaders = compileShaders(join(ROOT, "native"));
  expect(shaders.map(({ symbol }) => symbol)).toContain("coli_shader_narrow");
  for (const { symbol, code } of shaders)
    expect(capabilitiesOf(code), symbol).toEqual([SHADER, PHYSICAL_STORAGE_BUFFER_ADDRESSES]);
});

it("includes a file once, and gives the same code in any folder and with any line ends", () => {
  const files = (end: string) => ({
    "a.glsl": `#pragma once${end}float one() { return 1; }${end}`,
    "some/name.comp": ["#version 450", ...Array(2).fill('#include "shaders/a.glsl"'), "void main() { one(); }"].join(
      end,
    ),
  });
  const shaders = compileFiles(files("\n"));
  expect(shaders.map(({ symbol }) => symbol)).toEqual(["coli_shader_some_name"]);
  expect(compileFiles(files("\r\n"))).toEqual(shaders);
});

it.for([
  ["native/shaders/a.glsl:2: 'nothing'", "\nfloat one() { return nothing; }", ""],
  ["native/shaders/b.comp:3: 'two'", "\n\n\n\nfloat one() { return 1; }", "two();"],
  ["native/shaders/a.glsl:1: there is no native/shaders/c.glsl", '#include "shaders/c.glsl"', ""],
] as const)("reports %s", ([message, included, body]) => {
  const main = `#version 450\n#include "shaders/a.glsl"\nvoid main() { ${body} }`;
  expect(() => compileFiles({ "a.glsl": included, "b.comp": main })).toThrow(message);
});

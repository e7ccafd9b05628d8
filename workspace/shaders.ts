// Compiles native/shaders/ into one C source. CMake runs it: node bin/run.js workspace/shaders.ts OUTPUT
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { filesUnder, kindOf } from "../codegen/tree.ts";
import { Refusal } from "../launcher/errors.ts";
import { writeAtomically } from "../launcher/files.ts";

interface Glslang {
  compileGLSL(source: string, stage: "compute", debug: boolean, spirv: "1.5"): Uint32Array;
}

export interface Shader {
  /** Its ColiShader in C. */
  readonly symbol: string;
  readonly code: Uint32Array;
}

const WORDS_PER_LINE = 8;

/** Puts each included file in place, once. `#line` knows files only by number: their places in `files`. */
function expand(native: string, path: string, files: string[]): string {
  const number = files.push(path) - 1;
  const lines = readFileSync(join(native, path), "utf8").split(/\r?\n/);
  const expanded = lines.map((line, index) => {
    if (line.startsWith("#version")) return `${line}\n#define COLI_GLSL\n#line ${index + 2} ${number}`;
    const included = /^#include "(.+)"/.exec(line)?.[1];
    if (!included) return line === "#pragma once" ? "" : line;
    if (files.includes(included)) return "";
    if (kindOf(native, included) !== "file")
      throw new Refusal(`native/${path}:${index + 1}: there is no native/${included} to include.`);
    return `#line 1 ${files.length}\n${expand(native, included, files)}\n#line ${index + 2} ${number}`;
  });
  return expanded.join("\n");
}

/** `native` is the folder that holds shaders/, and that includes start from. */
export function compileShaders(native: string): Shader[] {
  const messages: string[] = [];
  const print = (message: string): number => messages.push(message);
  const glslang: Glslang = require("@webgpu/glslang")({ print, printErr: print });
  const paths = filesUnder(native, "shaders").filter((path) => path.endsWith(".comp"));
  return paths.map((path) => {
    const files: string[] = [];
    const source = expand(native, path, files);
    const symbol = `coli_shader_${path.slice("shaders/".length, -".comp".length).replace(/\W/g, "_")}`;
    try {
      return { symbol, code: glslang.compileGLSL(source, "compute", false, "1.5") };
    } catch {
      const report = messages.join("\n").replace(/^(\w+: )(\d+):/gm, (_, kind, at) => `${kind}native/${files[at]}:`);
      throw new Refusal(`The shader native/${path} does not compile:\n${report.trim()}`);
    }
  });
}

function definition({ symbol, code }: Shader): string {
  const lines: string[] = [];
  for (let at = 0; at < code.length; at += WORDS_PER_LINE) lines.push(code.subarray(at, at + WORDS_PER_LINE).join(","));
  return `static const uint32_t ${symbol}_code[] = {\n${lines.join(",\n")}};
const ColiShader ${symbol} = {${symbol}_code, sizeof ${symbol}_code};\n`;
}

export function main(root: string): void {
  try {
    const definitions = compileShaders(join(root, "native")).map(definition);
    writeAtomically(process.argv[2] as string, ['#include "runtime/vulkan/shader.h"\n', ...definitions].join("\n"));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    console.error(error.message);
    process.exitCode = 1;
  }
}

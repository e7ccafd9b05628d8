// runtime/vulkan/api.h against Khronos's header: one program prints every size, offset and value under each.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { execute, ROOT, scratchFolder } from "../support/commands.ts";

const scratch = scratchFolder();
const OURS = join(ROOT, "native/runtime/vulkan/api.h");
const KHRONOS = "vulkan/vulkan_core.h";
const text = readFileSync(OURS, "utf8");

async function outputOf(header: string, statements: readonly string[]): Promise<string[]> {
  const [source, program] = [join(scratch, "probe.c"), join(scratch, "probe")];
  writeFileSync(source, `#include "${header}"\n#include <stdio.h>\nint main(void) {\n${statements.join("\n")}\n}\n`);
  const { status, stderr } = await execute(process.env.CC ?? "cc", ["-o", program, source]);
  expect(status, stderr).toBe(0);
  return (await execute(program, [])).stdout.trim().split("\n");
}

const print = (expression: string): string => `printf("${expression} %lld\\n", (long long)(${expression}));`;

function layoutOf(type: string, body: string): string[] {
  const declarators = body.replace("COLI_CHAINED", "sType; pNext;").replace(/\[\w+\]/g, "");
  const members = [...declarators.matchAll(/(\w+)[,;]/g)].map(([, name]) => name as string);
  return [
    `sizeof(${type})`,
    `_Alignof(${type})`,
    ...members
      .filter((name) => !name.startsWith("skipped"))
      .flatMap((name) => [`offsetof(${type}, ${name})`, `sizeof(((${type} *)0)->${name})`]),
  ];
}

it("has the same constants and structures", async () => {
  const constants = [...text.matchAll(/^ +(VK_\w+) =/gm)].map(([, name]) => name as string);
  const structures = [...text.matchAll(/typedef struct \{([^}]*)\} (Vk\w+);/g)];
  expect(constants).toHaveLength(new Set(text.match(/\bVK_\w+/g)).size);
  expect(structures).toHaveLength(text.split("typedef struct {").length - 1);
  const layouts = structures.flatMap(([, body, type]) => layoutOf(type as string, body as string));
  const statements = [...constants, ...layouts].map(print);
  const theirs = await outputOf(KHRONOS, statements);
  expect(theirs).toHaveLength(statements.length);
  expect(await outputOf(OURS, statements)).toEqual(theirs);
});

it("has the same function types", async () => {
  const functions = [...text.matchAll(/^ +X\((\w+), (vk\w+), (.*)\)/gm)];
  const statements = functions.map(([, result, name, parameters]) =>
    print(`__builtin_types_compatible_p(PFN_${name}, ${result} (*)(${parameters}))`),
  );
  const lines = await outputOf(KHRONOS, statements);
  expect(lines.length).toBeGreaterThan(40);
  expect(lines.filter((line) => !line.endsWith(" 1"))).toEqual([]);
});

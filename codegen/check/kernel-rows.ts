// Every kernel that a block calls is in the kernel table.
import { BLOCKS, KERNELS } from "../../workspace/overlay.ts";
import { codeText, type ProductCode } from "./code.ts";

export function checkKernelRows(code: ProductCode): string[] {
  const matchesUnder = (folder: string, pattern: RegExp): RegExpExecArray[] =>
    [...code].flatMap(([path, fragments]) =>
      path.startsWith(folder) ? [...codeText(fragments).matchAll(pattern)] : [],
    );
  // A project declares, and so answers for, only its own.
  const declared = new Set(matchesUnder(KERNELS, /\bCOLI_KERNEL\((\w+)\)/g).map(([, name]) => name));
  const listed = new Set(matchesUnder(KERNELS, /^COLI_CASES\(\s*(\w+)/gm).map(([, name]) => name));
  // A script's code is its names and literals, one to a line.
  const called = new Map(
    matchesUnder(BLOCKS, /^kernel\n(\w+)\n(.+)\.h$/gm).map(([, name, stem]) => [name, `${KERNELS}/${stem}`]),
  );
  return [...called]
    .filter(([name]) => declared.has(name) && !listed.has(name))
    .map(
      ([name, stem]) =>
        `${stem}.h: the kernel ${name} has no rows in the kernel table. Add COLI_CASES(${name}, …) to ${stem}.cases.c, as native/cases/cases.h shows, and run \`coli kernels\`.`,
    );
}

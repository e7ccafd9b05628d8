// Native code that no descriptor accounts for: engines, targets and kernels.
import { dirname, posix } from "node:path";
import { codeText, type ProductCode } from "./code.ts";

const ENTRY_POINT = "native/runtime/main.c";
/** The runner of the kernel table is a program, but no engine. */
const TABLE_RUNNER = /^native\/cases\/((main|trial|values|stored|judge)\.c|cases\.cmake)$/;
const ADD_FAMILY = "Delete it, or make it a family with `coli-gen family add ID --from FAMILY_ID`.";

export function checkEngines(code: ProductCode): string[] {
  return [...code].flatMap(([path, fragments]) => {
    if (!path.startsWith("native/") && path !== "CMakeLists.txt") return [];
    if (TABLE_RUNNER.test(path)) return [];
    const text = codeText(fragments);
    if (/(CMakeLists\.txt|\.cmake)$/.test(path)) {
      // The one add_executable that is allowed takes its name from generated/native/engines.cmake. No build
      // but that of `family add` makes the trial engine.
      const targets = text.matchAll(
        /\b(?:add_executable|coli_add_engine)\s*\(\s*(?!\$\{binary\}|trial_engine trial\))([^\s)]+)/gi,
      );
      return [...targets].map(([, name]) => `${path}: the target ${name} has no descriptor. ${ADD_FAMILY}`);
    }
    if (!/\.(c|cc|cpp)$/.test(path) || path === ENTRY_POINT) return [];
    const isEngine = /\bmain\s*\(|\bcoli_family\s*=/.test(text) || !/^native\/(kernels|runtime|addon)\//.test(path);
    return isEngine ? [`${path}: an engine source with no descriptor. ${ADD_FAMILY}`] : [];
  });
}

/** Functions with external linkage; definitions start in the first column. */
function definitions(text: string): string[] {
  return [...text.matchAll(/^(?!static\b|COLI_|typedef\b)\w[\w *]*?\b(\w+)\s*\([^;{}]*\)\s*\{/gm)].map(
    ([, name]) => name as string,
  );
}

function includes(path: string, text: string): string[] {
  return [...text.matchAll(/#\s*include\s*"([^"]+)"/g)].flatMap(([, name]) => [
    `native/${name}`,
    posix.join(dirname(path), name as string),
  ]);
}

/** NAME.ISA.c files are alternatives, so they may. */
function sharesDefinition(defined: ReadonlyMap<string, readonly string[]>, a: string, b: string): boolean {
  if ([a, b].some((path) => /\.\w+\.c$/.test(path))) return false;
  return (defined.get(a) ?? []).some((name) => defined.get(b)?.includes(name));
}

/** A kernel is used if a block or the runtime calls it, or a kernel that is used does. */
export function checkKernels(code: ProductCode): string[] {
  const texts = new Map([...code].map(([path, fragments]) => [path, codeText(fragments)]));
  const kernels = [...texts].filter(([path]) => /^native\/kernels\/.*(?<!\.cases)\.[ch]$/.test(path));
  const defined = new Map(kernels.map(([path, text]) => [path, definitions(text)]));
  const used = new Set([...texts.keys()].filter((path) => /^(codegen\/blocks|native\/runtime)\//.test(path)));
  const called = new Set<string>();
  // A source also provides what the headers that it includes define.
  const provided = kernels.map(
    ([path, text]) => [path, [path, ...includes(path, text)].flatMap((file) => defined.get(file) ?? [])] as const,
  );

  for (const path of used) {
    // A prototype is no call, and a definition's own name isn't either.
    const text = (texts.get(path) ?? "").replace(/^\w[^;{}]*COLI_KERNEL\(\w+\);/gm, "");
    const own = [...(defined.get(path) ?? [])];
    for (const [name] of text.matchAll(/\w+/g)) {
      if (own.includes(name)) own.splice(own.indexOf(name), 1);
      else called.add(name);
    }
    for (const header of includes(path, text)) used.add(header);
    for (const [other, names] of provided) if (names.some((name) => called.has(name))) used.add(other);
  }

  const mend = "Call it from a block in codegen/blocks/ and run `coli-gen generate`, or delete it";
  return kernels.flatMap(([path]) => {
    const twin = kernels.find(([other]) => other !== path && sharesDefinition(defined, path, other))?.[0];
    if (twin) return [`${path}: defines a kernel that ${twin} defines too. Delete the copy with \`git rm\`.`];
    if (!used.has(path)) return [`${path}: no block uses this kernel. ${mend} with \`git rm ${path}\`.`];
    return (defined.get(path) ?? [])
      .filter((name) => !called.has(name))
      .map((name) => `${path}: no block uses the kernel ${name}. ${mend}.`);
  });
}

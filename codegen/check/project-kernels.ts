// A project's kernels share one include path and one set of names with the built-in ones.
import { KERNELS, packageOf } from "../../workspace/overlay.ts";
import { type ProductCode, readCode } from "./code.ts";
import { checkKernels } from "./native.ts";

export function checkProjectKernels(root: string, own: ProductCode): string[] {
  const paths = [...own.keys()].filter((path) => path.startsWith(KERNELS));
  if (paths.length === 0) return [];
  const builtIn = readCode(packageOf(root), [KERNELS]);
  const taken = paths.filter((path) => builtIn.has(path));
  if (taken.length > 0) return taken.map((path) => `${path}: a built-in kernel has this path. Rename the file.`);
  return checkKernels(new Map([...builtIn, ...own])).filter((problem) =>
    paths.some((path) => problem.startsWith(`${path}: `)),
  );
}

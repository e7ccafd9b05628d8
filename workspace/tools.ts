// The programs that a native build needs.
import { basename } from "node:path";
import { which } from "zx";
import { Refusal } from "../launcher/errors.ts";

function findTool(what: string, names: readonly string[], debian: string): string {
  const found = names.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (found) return found;
  const install =
    process.platform === "darwin" ? "xcode-select --install && brew install cmake" : `sudo apt install ${debian}`;
  throw new Refusal(
    `Building an engine needs ${what}, but ${names.join(" or ")} was not found. Install it with \`${install}\`.`,
  );
}

export function findCMake(): string {
  return findTool("CMake", ["cmake"], "cmake");
}

export function findBuildTool(): string {
  return findTool("a build tool", ["ninja", "make"], "make");
}

/** CMake asks mpicc where MPI is. */
export function hasMpi(): boolean {
  return which.sync("mpicc", { nothrow: true }) !== null;
}

export function requireMpi(): void {
  if (hasMpi()) return;
  const install =
    process.platform === "darwin" ? "brew install open-mpi" : "sudo apt install libopenmpi-dev openmpi-bin";
  throw new Refusal(`An engine for clusters needs MPI, but mpicc was not found. Install it with \`${install}\`.`);
}

/** Only the Node-API modules need one. Unless CXX names it, it is the C compiler's sibling, whose sanitizers match. */
export function cxxCompilerFor(compiler: string): string | undefined {
  const sibling = basename(compiler).replace(/clang/, "clang++").replace(/gcc/, "g++");
  const names = process.env.CXX ? [process.env.CXX] : [...(sibling.includes("++") ? [sibling] : []), "c++", "clang++"];
  return names.map((name) => which.sync(name, { nothrow: true }) ?? undefined).find(Boolean);
}

export function findCompiler(): string {
  const { CC } = process.env;
  return CC
    ? findTool("the C compiler that CC names", [CC], "gcc")
    : findTool("a C compiler", ["cc", "gcc", "clang"], "gcc");
}

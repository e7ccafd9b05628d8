// The variables under which a launcher starts engines through an emulator.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { capture } from "../workspace/shell.ts";
import type { SmokeRun } from "./emulators.ts";

export type Variables = Readonly<Record<string, string>>;

/** Wine gets a home of its own in `scratch`, and one server for the whole run, so that no start meets one that exits. */
export async function withRunner<Result>(
  { runner }: SmokeRun,
  scratch: string,
  use: (variables: Variables) => Promise<Result>,
): Promise<Result> {
  const variables = { COLI_RUNNER: runner.join(" ") };
  if (runner[0] !== "wine") return use(variables);
  const wine = {
    WINEPREFIX: join(scratch, "wine"),
    WINEDEBUG: "-all,err+virtual",
    WINEDLLOVERRIDES: "mscoree,mshtml,winemenubuilder.exe=",
    LC_ALL: "C.UTF-8",
    // Debian's wine has no preloader, and exits with 1 when the randomly placed heap covers Windows' fixed page at
    // 0x7ffe0000. With this, malloc makes no such heap.
    GLIBC_TUNABLES: "glibc.malloc.mmap_threshold=0",
  };
  const $ = capture({ env: { PATH: process.env.PATH, ...wine } });
  mkdirSync(wine.WINEPREFIX, { recursive: true });
  // Wine's services keep the output of the program that starts them open, so that must not be an engine.
  await $`(wineserver -p && wineboot) >/dev/null 2>&1`;
  return use({ ...variables, ...wine }).finally(() => $`wineserver -k; wineserver -w`);
}

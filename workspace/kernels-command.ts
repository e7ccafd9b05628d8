// `coli kernels`: compares each kernel with its portable version, and times it.
import { basename } from "node:path";
import { plainName } from "../codegen/language/names.ts";
import { Refusal } from "../launcher/errors.ts";
import { print, printJson, table } from "../launcher/output.ts";
import { type Comparison, KernelTable, type ListedKernel, type Timing } from "./kernel-table.ts";

export interface KernelsOptions {
  readonly bench?: boolean;
  readonly json?: boolean;
}

interface Speed extends Pick<Timing, "sizes" | "isa" | "seconds"> {
  readonly gb_per_s: number;
  readonly gmac_per_s: number | null;
  readonly times_portable: number;
}

interface KernelReport extends ListedKernel {
  readonly rows: number;
  /** The largest on each instruction set. */
  readonly errors: Record<string, number>;
  readonly failures: Comparison[];
  readonly bench: Speed[];
}

/** A name is a kernel's, with or without its prefix, or that of a file of rows. */
function select(listed: readonly ListedKernel[], names: readonly string[]): ListedKernel[] {
  const matches = ({ name, file }: ListedKernel, wanted: string): boolean =>
    [name, name.replace(/^coli_/, ""), basename(file, ".cases.c")].map(plainName).includes(plainName(wanted));
  const unknown = names.find((name) => !listed.some((kernel) => matches(kernel, name)));
  if (unknown !== undefined) {
    const choices = listed.map(({ name }) => name.replace(/^coli_/, "")).join(", ");
    throw new Refusal(`No kernel called ${JSON.stringify(unknown)} has rows in the table. Choose from: ${choices}.`);
  }
  return listed.filter((kernel) => names.length === 0 || names.some((name) => matches(kernel, name)));
}

function speeds(timings: readonly Timing[]): Speed[] {
  let portable = 0; // it comes first in each row
  return timings.map(({ sizes, isa, seconds, bytes, macs }) => {
    if (isa === "portable") portable = seconds;
    const [gb_per_s, gmac_per_s] = [bytes / seconds / 1e9, macs > 0 ? macs / seconds / 1e9 : null];
    return { sizes, isa, seconds, gb_per_s, gmac_per_s, times_portable: portable / seconds };
  });
}

function report(kernel: ListedKernel, comparisons: readonly Comparison[], timings: readonly Timing[]): KernelReport {
  const own = comparisons.filter((each) => each.kernel === kernel.name);
  const errors: Record<string, number> = {};
  for (const { isa, error } of own) errors[isa] = Math.max(errors[isa] ?? 0, error);
  return {
    ...kernel,
    rows: own.filter(({ isa }) => isa === "portable").length,
    errors,
    failures: own.filter(({ problem }) => problem),
    bench: speeds(timings.filter((each) => each.kernel === kernel.name)),
  };
}

function problemsOf({ name, file, rows, failures: [first, ...more] }: KernelReport): string[] {
  if (rows === 0) return [`${file}: ${name} has only rows that are timed. Add some that are compared.`];
  if (!first) return [];
  const others = more.length > 0 ? ` ${more.length} more comparisons fail; --json lists them.` : "";
  return [`${name} on ${first.isa}, with ${first.sizes}: ${first.problem}.${others} Its rows are in ${file}.`];
}

function printReports(kernels: readonly KernelReport[], isas: readonly string[]): void {
  const compared = kernels.map((kernel) => [
    problemsOf(kernel).length > 0 ? "FAIL" : "ok",
    kernel.name,
    String(kernel.rows),
    ...isas.map((isa) => (kernel.errors[isa] ? kernel.errors[isa].toExponential(1) : "0")),
  ]);
  print(table([["", "Kernel", "Rows", ...isas.map((isa) => `Error, ${isa}`)], ...compared]));
  const timed = kernels.flatMap(({ name, bench }) =>
    bench.map(({ sizes, isa, gb_per_s, gmac_per_s, times_portable }) => [
      ...(isa === "portable" ? [name, sizes] : ["", ""]),
      isa,
      ...[gb_per_s, gmac_per_s, times_portable].map((value) => value?.toFixed(1) ?? ""),
    ]),
  );
  if (timed.length > 0) print(`\n${table([["One thread", "Sizes", "", "GB/s", "GMAC/s", "× portable"], ...timed])}`);
}

export async function kernels(root: string, names: readonly string[], options: KernelsOptions): Promise<void> {
  const runner = await KernelTable.build(root);
  const chosen = select(await runner.list(), names);
  const symbols = chosen.map(({ name }) => name);
  const comparisons = await runner.compare(symbols);
  const timings = options.bench ? await runner.bench(symbols) : [];
  const reports = chosen.map((kernel) => report(kernel, comparisons, timings));
  const isas = [...new Set(comparisons.map(({ isa }) => isa))];
  const problems = reports.flatMap(problemsOf);
  if (options.json) printJson({ passed: problems.length === 0, isas, kernels: reports });
  else printReports(reports, isas);
  if (problems.length > 0) throw new Refusal(problems.join("\n"));
}

// Builds and starts the runner of the kernel table, native/cases/, and reads its lines.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { canStart, engineRunner } from "../launcher/engine/process.ts";
import { Refusal } from "../launcher/errors.ts";
import { discardingAfter } from "../launcher/files.ts";
import { buildEngines } from "./build.ts";
import { type Engine, enginePath, isCurrent } from "./engines.ts";
import { chosenFlavour } from "./host.ts";
import { capture } from "./shell.ts";

const RUNNER: Engine = { id: "kernel_table", binary: "coli_kernel_table" };

export interface ListedKernel {
  readonly name: string;
  /** Where its rows are, from the root of the project or of the package. */
  readonly file: string;
}

interface RowOnIsa {
  readonly kernel: string;
  readonly sizes: string;
  readonly isa: string;
}

export interface Comparison extends RowOnIsa {
  readonly error: number;
  readonly tolerance: number;
  /** Empty if it passed. */
  readonly problem: string;
}

export interface Timing extends RowOnIsa {
  readonly seconds: number;
  readonly bytes: number;
  readonly macs: number;
}

export class KernelTable {
  private constructor(private readonly executable: string) {}

  static async build(root: string): Promise<KernelTable> {
    const flavour = chosenFlavour();
    if (flavour.target && !canStart(flavour.target))
      throw new Refusal(`This machine can't run COLI_TARGET=${flavour.target}. Name an emulator in COLI_RUNNER.`);
    if (!isCurrent(root, flavour, RUNNER)) await buildEngines(root, [RUNNER], flavour);
    return new KernelTable(enginePath(root, flavour, RUNNER));
  }

  async list(): Promise<ListedKernel[]> {
    const lines = await this.lines(["list"]);
    return lines
      .map(([, name = "", file = ""]) => ({
        name,
        file: file.replaceAll("\\", "/").replace(/^.*\/(?=native\/kernels\/)/, ""),
      }))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  async compare(kernels: readonly string[]): Promise<Comparison[]> {
    const results = await this.results("compare", "COMPARED", kernels);
    return results.map(([row, [error, tolerance, problem = ""]]) => ({
      ...row,
      error: Number(error),
      tolerance: Number(tolerance),
      problem,
    }));
  }

  async bench(kernels: readonly string[]): Promise<Timing[]> {
    const results = await this.results("bench", "TIMED", kernels);
    return results.map(([row, [seconds, bytes, macs]]) => ({
      ...row,
      seconds: Number(seconds),
      bytes: Number(bytes),
      macs: Number(macs),
    }));
  }

  private async results(command: string, tag: string, kernels: readonly string[]): Promise<[RowOnIsa, string[]][]> {
    const lines = await this.lines([command, ...kernels]);
    return lines.flatMap(([first, ...fields], index): [RowOnIsa, string[]][] => {
      const [, kernel = "", sizes = "", isa = ""] = lines[index - 1] ?? [];
      return first === tag ? [[{ kernel, sizes, isa }, fields]] : [];
    });
  }

  private async lines(args: readonly string[]): Promise<string[][]> {
    const folder = mkdtempSync(join(tmpdir(), "coli-kernels-"));
    const command = [...engineRunner(), this.executable, ...args];
    const result = await discardingAfter(folder, async () => await capture({ cwd: folder })`${command}`);
    // What a kernel prints while it is being debugged is passed on.
    const [ours, others]: [string[][], string[]] = [[], []];
    for (const line of result.stdout.split("\n").filter(Boolean)) {
      if (/^(KERNEL|START|COMPARED|TIMED)\t/.test(line)) ours.push(line.split("\t"));
      else others.push(`${line}\n`);
    }
    process.stderr.write(others.join("") + result.stderr);
    if (result.ok) return ours;
    const [tag, kernel, sizes, isa] = ours.at(-1) ?? [];
    const ending = result.signal ? `was ended by ${result.signal}` : `exited with ${result.exitCode}`;
    throw new Refusal(
      tag === "START"
        ? `${kernel} on ${isa}, with ${sizes}: the runner ${ending}. COLI_SANITIZE=1 finds a bad read or write.`
        : `The runner of the kernel table ${ending}.`,
    );
  }
}

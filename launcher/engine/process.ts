import { type ChildProcessByStdio, spawn } from "node:child_process";
import type { Readable, Writable } from "node:stream";
import { Refusal } from "../errors.ts";
import { hostPlatform } from "../families.ts";
import { engineEnvironment } from "../settings/variables.ts";
import { type Frame, keyedFields, readFrames } from "./frames.ts";

/** The words of a command that starts each engine, such as an emulator, a profiler or `taskset -c 0-3`. */
export function engineRunner(): string[] {
  return process.env.COLI_RUNNER?.match(/\S+/g) ?? [];
}

/** macOS and Windows on Arm run x64 programs themselves. */
export function canStart(platform: string): boolean {
  const here = hostPlatform();
  const translated = process.platform !== "linux" && platform === here.replace("arm64", "x64");
  return platform === here || translated || engineRunner().length > 0;
}

const NEWLINE = Buffer.from("\n");
/** A mask is copied, as its owner may reuse it. A snapshot isn't, as the plan has no room for that. */
const LARGEST_COPIED_BYTES = 4 << 20;

/** `kind` is nomem, io, format or unsupported. */
export class LoadFailure extends Refusal {
  constructor(
    readonly kind: string,
    message: string,
  ) {
    super(message);
  }
}

function loadFailure({ fields: [, kind = "", ...words] }: Frame): LoadFailure {
  return new LoadFailure(kind.replace("kind=", ""), words.join(" "));
}

export interface Started {
  readonly child: ChildProcessByStdio<Writable, Readable, Readable | null>;
  /** Why it failed, or undefined after a clean exit. */
  readonly ended: Promise<string | undefined>;
  stop(): void;
  /** Sees each frame first. */
  overhear?(frame: Frame): void;
}

/** What starts an engine's command line in the launcher's place, such as mpirun. */
export type Starter = (words: readonly string[], env: NodeJS.ProcessEnv) => Started;

function startHere([command = "", ...words]: readonly string[], env: NodeJS.ProcessEnv, serves: boolean): Started {
  // Windows would kill it with the launcher, before it had saved its history. Detached, it has no console.
  const detached = process.platform === "win32" && serves;
  const child = detached
    ? spawn(command, words, { env, detached, windowsHide: true })
    : spawn(command, words, { env, stdio: ["pipe", "pipe", "inherit"] });
  child.stderr?.on("data", (text: Buffer) => process.stderr.write(text));
  const ended = new Promise<string | undefined>((resolve) => {
    child.on("error", (error) => resolve(`could not start: ${error.message}`));
    child.on("exit", (code, signal) => {
      const hint = signal === "SIGKILL" ? ", perhaps for lack of memory; lower --ram" : "";
      resolve(signal ? `was ended by ${signal}${hint}` : code ? `exited with ${code}` : undefined);
    });
  });
  return { child, ended, stop: () => child.kill() };
}

/** A running engine executable. It exits by itself when its input closes, and a serving one when the launcher dies. */
export class EngineProcess {
  private readonly started: Started;
  private readonly child: Started["child"];
  private readonly frames: AsyncGenerator<Frame, void>;
  readonly ended: Started["ended"];

  constructor(
    readonly executable: string,
    args: readonly string[],
    starter?: Starter,
  ) {
    const words = [...engineRunner(), executable, ...args];
    const env = engineEnvironment();
    this.started = starter?.(words, env) ?? startHere(words, env, args[0] === "serve");
    this.child = this.started.child;
    this.ended = this.started.ended;
    this.frames = readFrames(this.child.stdout);
    this.child.stdin.on("error", () => {}); // `ended` has the cause
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  send(header: string, payload?: string | Uint8Array): void {
    if (this.child.stdin.writableEnded) return;
    if (payload instanceof Uint8Array && payload.length > LARGEST_COPIED_BYTES) {
      for (const part of [`${header}\n`, payload, NEWLINE]) this.child.stdin.write(part);
      return;
    }
    this.child.stdin.write(
      payload instanceof Uint8Array
        ? Buffer.concat([Buffer.from(`${header}\n`), payload, NEWLINE])
        : `${header}\n${payload === undefined ? "" : `${payload}\n`}`,
    );
  }

  endInput(): void {
    this.child.stdin.end();
  }

  /** The next frame, or undefined after a clean exit. A failure to load is thrown in the engine's words. */
  async next(): Promise<Frame | undefined> {
    // A stream that breaks has ended, and the exit has the cause.
    const { value: frame } = await this.frames.next().catch(() => ({ value: undefined }));
    if (frame) this.started.overhear?.(frame);
    if (frame?.fields[0] === "LOAD_FAIL") throw loadFailure(frame);
    const failure = frame ? undefined : await this.ended;
    if (failure) throw new Refusal(`The engine ${this.executable} ${failure}.`);
    return frame || undefined;
  }

  async expect(): Promise<Frame> {
    const frame = await this.next();
    if (!frame) throw new Refusal(`The engine ${this.executable} stopped before it had answered.`);
    return frame;
  }

  /** Lets it finish and exit. */
  async close(): Promise<void> {
    this.endInput();
    while (await this.next());
  }

  async kill(): Promise<void> {
    this.started.stop();
    this.child.stdout.destroy();
    await this.ended;
  }
}

/** The fields of the one line that such a command prints. */
export async function askEngine(
  executable: string,
  args: readonly string[],
  starter?: Starter,
): Promise<Readonly<Record<string, string>>> {
  const engine = new EngineProcess(executable, args, starter);
  try {
    const fields = keyedFields(await engine.expect());
    await engine.close();
    return fields;
  } finally {
    await engine.kill();
  }
}

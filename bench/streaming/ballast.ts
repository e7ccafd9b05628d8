// A process that holds memory, so that neither engine has more than its budget, page cache included.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Refusal } from "../../launcher/errors.ts";
import { availableMemory } from "../../launcher/memory.ts";

const LARGEST_PIECE = 256e6;
const SMALLEST_PIECE = 4e6;

/** If memory runs out it is killed first, and it ends when its parent does. */
const HOLDER = `
  fs.writeFileSync("/proc/self/oom_score_adj", "1000");
  const held = [];
  process.on("message", (bytes) => process.send(held.push(Buffer.alloc(bytes, 1))));
  process.on("disconnect", () => process.exit());
  process.send(0);`;

/** Leaves `bytes` available for the time of `use`, which calls `refill` to take what has come free since. */
export async function withBallast<Result>(
  bytes: number,
  use: (refill: () => Promise<void>, pid: number) => Promise<Result>,
  available: () => number = availableMemory,
): Promise<Result> {
  const child = spawn(process.execPath, ["-e", HOLDER], { stdio: ["ignore", "ignore", "inherit", "ipc"] });
  const ended = once(child, "exit").then(() => false);
  const answer = async (): Promise<void> => {
    if (await Promise.race([once(child, "message"), ended])) return;
    throw new Refusal("The ballast ended, most likely as memory ran out. Stop other programs, and run again.");
  };
  const hold = (piece: number): Promise<void> => {
    child.send(Math.round(piece), () => {}); // `ended` tells of a failure
    return answer();
  };
  const refill = async (): Promise<void> => {
    // The kernel's figure is an estimate, so the last pieces are small.
    for (let spare = available() - bytes; spare > SMALLEST_PIECE; spare = available() - bytes) {
      await hold(Math.min(LARGEST_PIECE, spare / 2));
    }
  };
  try {
    await answer();
    await refill();
    const result = await use(refill, child.pid as number);
    await hold(0); // it was there throughout
    return result;
  } finally {
    child.kill();
    await ended;
  }
}

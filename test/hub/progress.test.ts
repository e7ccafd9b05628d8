import { afterEach, expect, test, vi } from "vitest";
import { Progress } from "../../launcher/progress.ts";

afterEach(() => void vi.useRealTimers());

function writesOf(output: { isTTY: boolean; columns?: number }): string[] {
  vi.useFakeTimers();
  const writes: string[] = [];
  const progress = new Progress("Downloading acme/tiny", 3e9, 0, { ...output, write: (text) => writes.push(text) });
  for (let step = 0; step < 15; step++) {
    vi.advanceTimersByTime(1000);
    progress.advance(2e8);
  }
  progress.finish();
  return writes;
}

test("a log gets occasional plain lines", () => {
  expect(writesOf({ isTTY: false })).toEqual([
    "Downloading acme/tiny: 0% of 3.0 GB\n",
    "Downloading acme/tiny: 66% of 3.0 GB, 200.0 MB/s\n",
    "Downloading acme/tiny: 100% of 3.0 GB, 200.0 MB/s\n",
  ]);
});

test("a terminal gets one bar that fits its width", () => {
  expect(writesOf({ isTTY: true, columns: 42 }).slice(-2)).toEqual([
    `\r[${"#".repeat(24)}] 100% of 3.0 GB\x1b[K`,
    "\n",
  ]);
});

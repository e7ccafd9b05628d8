// The launcher's ways around macOS and Windows.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, it, vi } from "vitest";
import { writeAtomically } from "../../launcher/files.ts";
import { ModelCache } from "../../launcher/hub/cache.ts";
import { availableInVmStat } from "../../launcher/memory.ts";
import { createFolder } from "../../launcher/new-folder.ts";
import { scratchFolder } from "../support/commands.ts";

const windows = vi.hoisted(() => ({ busyRenames: 0 }));

// Windows without developer mode: no links, and no renaming onto a folder or of a file that is in use.
vi.mock("node:fs", async (original) => {
  const fs = await original<typeof import("node:fs")>();
  const refuse = () => {
    throw Object.assign(new Error("operation not permitted"), { code: "EPERM" });
  };
  const renameSync = (from: string, to: string) =>
    windows.busyRenames-- > 0 || fs.statSync(to, { throwIfNoEntry: false })?.isDirectory()
      ? refuse()
      : fs.renameSync(from, to);
  return { ...fs, renameSync, symlinkSync: refuse };
});

const scratch = scratchFolder();
const pretendWindows = () => vi.spyOn(process, "platform", "get").mockReturnValue("win32");

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

it("counts macOS's file cache as available", () => {
  const report = [
    "Mach Virtual Memory Statistics: (page size of 16384 bytes)",
    "Pages free:                 1000.",
    "Pages active:              50000.",
    "Pages speculative:           400.",
    "Pages purgeable:              30.",
    "File-backed pages:         20000.",
    "Anonymous pages:           70000.",
  ];
  expect(availableInVmStat(report.join("\n"))).toBe(21030 * 16384);
});

it("fills an empty folder on Windows", async () => {
  pretendWindows();
  const out = join(scratch, "parent", "out");
  mkdirSync(out, { recursive: true });
  await createFolder(out, 1, (folder) => writeFileSync(join(folder, "file"), "x"));
  expect(readdirSync(join(scratch, "parent"), { recursive: true })).toEqual(["out", join("out", "file")]);
});

it("waits on Windows for a file that is in use", () => {
  pretendWindows();
  windows.busyRenames = 2;
  writeAtomically(join(scratch, "busy"), "new");
  expect(readFileSync(join(scratch, "busy"), "utf8")).toBe("new");
});

it("gives two names one blob's content where there are no links", () => {
  vi.stubEnv("HF_HUB_CACHE", join(scratch, "hub"));
  const cache = new ModelCache("owner/name");
  writeAtomically(join(cache.blobs, "blob"), "same");
  cache.link("commit", "first", "blob", true);
  cache.link("commit", "second", "blob", false);
  for (const name of ["first", "second"])
    expect(readFileSync(join(cache.snapshot("commit"), name), "utf8")).toBe("same");
  expect(readdirSync(cache.blobs)).toEqual([]);
});

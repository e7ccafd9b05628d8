import { closeSync, constants, openSync } from "node:fs";

/** Linux's file systems may refuse; the other systems have no O_DIRECT, and take their own flag anywhere. */
export function allowsDirectReads(path: string): boolean {
  try {
    closeSync(openSync(path, constants.O_RDONLY | (constants.O_DIRECT ?? 0)));
    return true;
  } catch {
    return false;
  }
}

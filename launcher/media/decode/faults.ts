import type { Format } from "./libraries.ts";

/** What is wrong with a file. It becomes a refusal that starts with the file's name. */
export class FileFault extends Error {}

export function damaged(format: Format, cause: string): FileFault {
  return new FileFault(`The ${format} file is damaged: ${cause}. Save or download it again.`);
}

import { messageOf, Refusal } from "../errors.ts";
import { readText } from "../files.ts";

/** A text file of a checkpoint. A clone made without Git LFS has pointers in place of the large ones. */
export function readCheckpointText(path: string): string {
  let text: string;
  try {
    text = readText(path);
  } catch (error) {
    throw new Refusal(`${path} cannot be read (${messageOf(error)}). Check its permissions or download it again.`);
  }
  if (text.startsWith("version https://git-lfs")) {
    throw new Refusal(`${path} is a Git LFS pointer, not the file itself. Run "git lfs pull" in that folder.`);
  }
  return text;
}

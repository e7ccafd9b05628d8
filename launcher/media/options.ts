// --image and --audio, which together make one list.
import type { Command } from "commander";
import { MODALITIES, type Modality } from "./media.ts";

export interface NamedFile {
  readonly modality: Modality;
  readonly path: string;
}

export interface MediaOptions {
  /** In the order of the command line. */
  readonly media?: readonly NamedFile[];
}

const WHAT = { image: "PNG, JPEG or WebP image", audio: "WAV file" } as const;

export function withMediaOptions(command: Command, message: string): Command {
  for (const modality of MODALITIES) {
    command
      .option(`--${modality} <FILE>`, `send this ${WHAT[modality]} with ${message}; may be repeated`)
      .on(`option:${modality}`, (path: string) =>
        command.setOptionValue("media", [...(command.getOptionValue("media") ?? []), { modality, path }]),
      );
  }
  return command;
}

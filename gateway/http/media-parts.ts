// The images and audio of a request. They come within it: the server fetches nothing.
import { z } from "zod";
import type { Modality } from "../../launcher/media/media.ts";
import type { Content } from "../conversation.ts";
import { quoted } from "./errors.ts";
import { joined } from "./fields.ts";

export const NO_FETCHING = "the server fetches no URL and opens no path";

const DATA_URL = /^data:[^,]{0,256};base64,/i;

/** In either alphabet, and with the line breaks that `base64` writes. */
export const base64 = z
  .string()
  .refine((text) => !/[^\w+/=\r\n-]/.test(text), "must be base64")
  .transform((text): Uint8Array => Buffer.from(text, "base64"))
  .refine(({ length }) => length > 0, "must not be empty");

/** Its media type is not read, since a file's first bytes tell its format better. */
export const dataUrl = z
  .string()
  .regex(DATA_URL, {
    error: ({ input }) =>
      `${quoted(String(input).slice(0, 100))} is not a data URL in base64, and ${NO_FETCHING}. Send the file as data:image/png;base64,…`,
  })
  .transform((url) => url.replace(DATA_URL, ""))
  .pipe(base64);

export type MediaPart = { readonly type: Modality; readonly bytes: Uint8Array };
type TextPart = { readonly type: "text"; readonly text: string };

/** A file is named by its place in the list `field`, whose other parts are skipped. */
export function contentOf(
  parts: readonly (TextPart | MediaPart | { readonly type: "tool_result" })[],
  field: string,
): Content {
  if (!parts.some((part) => "bytes" in part)) return joined(parts.filter((part) => part.type === "text"));
  return parts.flatMap((part, at): Exclude<Content, string> => {
    if (part.type === "tool_result") return [];
    return [part.type === "text" ? part.text : { modality: part.type, name: `${field}[${at}]`, bytes: part.bytes }];
  });
}

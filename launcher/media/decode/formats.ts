// A file's format is told by its first bytes, whatever its name or declared type.
import type { Modality } from "../media.ts";
import { FileFault } from "./faults.ts";
import type { Format } from "./libraries.ts";

const SIGNATURES: readonly (readonly [name: string, start: RegExp])[] = [
  ["PNG", /^\x89PNG/],
  ["JPEG", /^\xff\xd8\xff/],
  ["WebP", /^RIFF.{4}WEBP/s],
  ["WAV", /^RIFF.{4}WAVE/s],
  // The rest are only named in refusals.
  ["RF64 or big-endian WAV", /^(RF64|RIFX)/],
  ["GIF", /^GIF8/],
  ["BMP", /^BM.{4}\0{4}/s],
  ["TIFF", /^(II\*\0|MM\0\*)/],
  ["HEIC", /^.{4}ftyp(hei|mif1)/s],
  ["AVIF", /^.{4}ftypavi/s],
  ["MP4", /^.{4}ftyp/s],
  ["SVG or other markup", /^(\xef\xbb\xbf)?\s*<[?!a-z]/],
  ["PDF", /^%PDF/],
  ["MP3", /^(ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb])/],
  ["FLAC", /^fLaC/],
  ["Ogg", /^OggS/],
  ["AIFF", /^FORM.{4}AIF/s],
];

const TAKEN: Readonly<Record<Modality, readonly Format[]>> = { image: ["PNG", "JPEG", "WebP"], audio: ["WAV"] };

export function formatOf(bytes: Buffer, modality: Modality): Format {
  if (bytes.length === 0) throw new FileFault("The file is empty.");
  const [name] = SIGNATURES.find(([, start]) => start.test(bytes.toString("latin1", 0, 16))) ?? [];
  const format = TAKEN[modality].find((taken) => taken === name);
  if (format) return format;
  const wanted = new Intl.ListFormat("en-GB", { type: "disjunction" }).format(TAKEN[modality]);
  throw new FileFault(`The file is ${name ?? "of no known format"}, but ${modality} files must be ${wanted}.`);
}

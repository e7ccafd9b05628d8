// What an image says of itself, read before any memory is spent on its pixels.
import { damaged, FileFault } from "./faults.ts";
import type { Format } from "./libraries.ts";
import { findChunk } from "./riff.ts";

export interface ImageHeader {
  /** As stored, before any turn. */
  readonly width: number;
  readonly height: number;
  /** EXIF's, from 1 to 8. */
  readonly orientation: number;
}

const EXIF_PREFIX = "Exif\0\0";
const ORIENTATION_TAG = 0x112;
const CUT_SHORT = "it is cut short";

/** As viewers do, it takes an image whose EXIF makes no sense to be upright. */
function orientationIn(exif: Buffer | undefined): number {
  const tiff = exif?.subarray(exif.toString("latin1", 0, 6) === EXIF_PREFIX ? 6 : 0);
  if (!tiff) return 1;
  const isLittle = tiff.toString("latin1", 0, 2) === "II";
  const read = (at: number, bytes: number): number =>
    at + bytes > tiff.length ? 0 : isLittle ? tiff.readUIntLE(at, bytes) : tiff.readUIntBE(at, bytes);
  const directory = read(4, 4);
  for (let entry = 0; entry < read(directory, 2); entry++) {
    // A tag, a type (4 has four bytes), a count and the value.
    const at = directory + 2 + 12 * entry;
    const value = read(at + 8, read(at + 2, 2) === 4 ? 4 : 2);
    if (read(at, 2) === ORIENTATION_TAG && value >= 1 && value <= 8) return value;
  }
  return 1;
}

function pngHeader(bytes: Buffer): ImageHeader {
  if (bytes.length < 24) throw damaged("PNG", CUT_SHORT);
  if (bytes.toString("latin1", 12, 16) !== "IHDR") throw damaged("PNG", "it doesn't start with its size");
  let exif: Buffer | undefined;
  // A chunk is its size, its type, its body and a checksum.
  for (let at = 8; at + 8 <= bytes.length; ) {
    const [end, type] = [at + 8 + bytes.readUInt32BE(at), bytes.toString("latin1", at + 4, at + 8)];
    if (type === "IEND") break;
    if (end > bytes.length) throw damaged("PNG", CUT_SHORT);
    if (type === "IHDR" && at > 8) throw damaged("PNG", "it has two sizes");
    if (type === "eXIf") exif = bytes.subarray(at + 8, end);
    at = end + 4;
  }
  return { width: bytes.readUInt32BE(16), height: bytes.readUInt32BE(20), orientation: orientationIn(exif) };
}

const isFrameMarker = (marker: number): boolean => marker >> 4 === 0xc && ![0xc4, 0xc8, 0xcc].includes(marker);
/** Fill bytes, a stuffed zero, TEM, restarts and the start of the image have no length. */
const standsAlone = (marker: number): boolean => marker === 0xff || marker <= 1 || (marker >= 0xd0 && marker <= 0xd8);

function jpegHeader(bytes: Buffer): ImageHeader {
  let exif: Buffer | undefined;
  let size: Omit<ImageHeader, "orientation"> | undefined;
  for (let at = 2; at >= 0 && at + 4 <= bytes.length; at = bytes.indexOf(0xff, at + 1)) {
    const marker = bytes.readUInt8(at + 1);
    if (standsAlone(marker)) continue;
    if (marker === 0xda) {
      if (!size) throw damaged("JPEG", "it has no size");
      if (!bytes.includes("ffd9", at, "hex")) break;
      return { ...size, orientation: orientationIn(exif) };
    }
    const body = bytes.subarray(at + 4, at + 2 + bytes.readUInt16BE(at + 2));
    if (marker === 0xe1 && body.toString("latin1", 0, 6) === EXIF_PREFIX) exif ??= body;
    if (isFrameMarker(marker) && body.length >= 6) {
      if (body[5] === 4) throw new FileFault("The JPEG file has CMYK colours. Save it as RGB.");
      if (body[0] !== 8 || marker > 0xc2)
        throw new FileFault("The JPEG file is lossless, arithmetic-coded or of more than 8 bits. Save it as PNG.");
      size ??= { height: body.readUInt16BE(1), width: body.readUInt16BE(3) };
    }
    at += 3 + body.length;
  }
  throw damaged("JPEG", CUT_SHORT);
}

function webpHeader(bytes: Buffer): ImageHeader {
  const first = findChunk(bytes, ["VP8X", "VP8L", "VP8 "]);
  if (bytes.readUInt32LE(4) + 8 > bytes.length) throw damaged("WebP", CUT_SHORT);
  if (first?.start !== 20 || first.body.length < (first.type === "VP8L" ? 5 : 10))
    throw damaged("WebP", "it doesn't start with its size");
  const { type, body } = first;
  const orientation = orientationIn(findChunk(bytes, ["EXIF"])?.body);
  if (type === "VP8 ")
    return { width: body.readUInt16LE(6) & 0x3fff, height: body.readUInt16LE(8) & 0x3fff, orientation };
  if (type === "VP8L") {
    const sides = body.readUInt32LE(1);
    return { width: (sides & 0x3fff) + 1, height: ((sides >> 14) & 0x3fff) + 1, orientation };
  }
  if (body.readUInt8(0) & 2) throw new FileFault("The WebP file is an animation. Save one of its frames.");
  return { width: body.readUIntLE(4, 3) + 1, height: body.readUIntLE(7, 3) + 1, orientation };
}

export function imageHeader(format: Format, bytes: Buffer): ImageHeader {
  return (format === "PNG" ? pngHeader : format === "JPEG" ? jpegHeader : webpHeader)(bytes);
}

import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { Refusal } from "../../launcher/errors.ts";
import { FileFault } from "../../launcher/media/decode/faults.ts";
import { formatOf } from "../../launcher/media/decode/formats.ts";
import { imageHeader } from "../../launcher/media/decode/image-header.ts";
import { openRecording } from "../../launcher/media/decode/sound.ts";
import { decodeInThread } from "../../launcher/media/decode/thread.ts";
import { CASES, PROCESSORS, prepare, recorded, wavOf } from "./recorded.ts";

vi.mock("../../launcher/media/decode/thread.ts", { spy: true });

const { tiles: IMAGE, "mel-levels": SOUND } = PROCESSORS;

/** `hex` overwrites the bytes that are `offset` past the first `mark`. */
function altered(file, mark, offset, hex) {
  const bytes = recorded(file);
  bytes.write(hex, bytes.indexOf(mark, 0, "latin1") + offset, "hex");
  return bytes;
}
const cut = (file) => recorded(file).subarray(0, -30);

async function refusalOf(bytes, processor, tokens?) {
  vi.mocked(decodeInThread).mockClear();
  const error = await prepare(bytes, processor, undefined, tokens).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Refusal);
  expect(error.message).toMatch(/^my file: /);
  return error.message;
}

test.each([
  ["The file is empty", IMAGE, Buffer.alloc(0)],
  ["is of no known format, but image files must be PNG, JPEG or WebP", IMAGE, Buffer.from("hello")],
  ["is GIF, but", IMAGE, Buffer.from("GIF89a")],
  ["is HEIC, but", IMAGE, Buffer.from("\0\0\0\x18ftypheic")],
  ["is WAV, but image", IMAGE, recorded("pcm_16.wav")],
  ["is MP3, but audio files must be WAV", SOUND, Buffer.from("ID3\x04")],
  ["PNG file is damaged: it is cut short", IMAGE, cut("rgb.png")],
  ["JPEG file is damaged: it is cut short", IMAGE, cut("420.jpg")],
  ["WebP file is damaged: it is cut short", IMAGE, cut("lossy.webp")],
  ["WAV file is damaged: it is cut short", SOUND, cut("pcm_16.wav")],
  ["has 30000 by 30000 pixels", IMAGE, altered("rgb.png", "IHDR", 4, "0000753000007530")],
  ["has 70000 by 17 pixels", IMAGE, altered("rgb.png", "IHDR", 4, "00011170")],
  ["has 30000 by 30000 pixels", IMAGE, altered("420.jpg", "\xff\xc0", 5, "75307530")],
  ["has 16383 by 16383 pixels", IMAGE, altered("lossy.webp", "VP8 ", 14, "ff3fff3f")],
  ["has 16384 by 16384 pixels", IMAGE, altered("lossless.webp", "VP8L", 9, "ffffff0f")],
  ["has 65536 by 65536 pixels", IMAGE, altered("rgba.webp", "VP8X", 12, "ffff00ffff00")],
  ["it has no pixels", IMAGE, altered("rgb.png", "IHDR", 4, "00000000")],
  ["CMYK", IMAGE, recorded("cmyk.jpg")],
  ["more than 8 bits", IMAGE, altered("420.jpg", "\xff\xc0", 4, "0c")],
  ["is an animation", IMAGE, recorded("animated.webp")],
  ["has encoding 85 with 16 bits", SOUND, altered("pcm_16.wav", "fmt ", 8, "55")],
  ["has encoding 17 with 4 bits", SOUND, altered("ms_adpcm.wav", "fmt ", 8, "11")],
  ["has 0 channels", SOUND, altered("pcm_16.wav", "fmt ", 10, "00")],
  ["has 1 samples a second", SOUND, wavOf(new Float32Array(9), 1)],
  ["doesn't fit their samples", SOUND, altered("ms_adpcm.wav", "fmt ", 26, "ffff")],
  ["has no samples", SOUND, wavOf(new Float32Array(0), 8000)],
  ["lasts 2.0 s and takes 40 tokens, but --audio-tokens is 39", SOUND, wavOf(new Float32Array(16000), 8000)],
])("refuses from the header: %s", async (message, processor, bytes) => {
  expect(await refusalOf(bytes, processor, 39)).toContain(message);
  expect(decodeInThread).not.toHaveBeenCalled();
});

test.each([
  ["PNG file is damaged", "rgb.png", altered("rgb.png", "IDAT", 20, "ff".repeat(20))],
  ["JPEG file is damaged: Bogus Huffman", "420.jpg", altered("420.jpg", "\xff\xc4", 5, "ff".repeat(16))],
  ["JPEG file is damaged: Corrupt JPEG data: premature end", "420.jpg", altered("420.jpg", "\xff\xda", 30, "ffd9")],
  ["WebP file is damaged", "lossless.webp", altered("lossless.webp", "VP8L", 13, "ff".repeat(20))],
  ["not finite", "float.wav", wavOf(Float32Array.of(0, Number.NaN), 16000)],
])("refuses when it decodes, and takes the next file: %s", async (message, whole, bytes) => {
  const processor = whole.endsWith(".wav") ? SOUND : IMAGE;
  expect(await refusalOf(bytes, processor)).toContain(message);
  expect((await prepare(recorded(whole), processor)).values.length).toBeGreaterThan(0);
});

test("takes what recorders and cameras leave: open sizes, stray and trailing bytes, senseless EXIF", async () => {
  for (const size of ["00000000", "ffffffff", "00f0ff7f"])
    expect(openRecording(altered("pcm_16.wav", "data", 4, size)).length).toBe(
      openRecording(recorded("pcm_16.wav")).length,
    );
  const jpeg = recorded("420.jpg");
  const scan = jpeg.indexOf("ffda", 0, "hex");
  const littered = Buffer.concat([
    jpeg.subarray(0, scan),
    Buffer.from("stray"),
    jpeg.subarray(scan),
    Buffer.from("video"),
  ]);
  expect(await prepare(littered, IMAGE)).toEqual(await prepare(jpeg, IMAGE));
  expect((await prepare(altered("turned-6.jpg", "Exif", 10, "ffffffff"), IMAGE)).original).toEqual({
    width: 7,
    height: 4,
  });
  expect((await prepare(recorded("turned-6.jpg"), IMAGE)).original).toEqual({ width: 4, height: 7 });
});

test("a mangled header is read or refused", () => {
  const files = [...Object.keys(CASES.pixels), ...Object.keys(CASES.samples)].map((name) => [name, recorded(name)]);
  const edits = fc.array(fc.tuple(fc.nat(220), fc.oneof(fc.nat(255), fc.constantFrom(0, 255))), { maxLength: 6 });
  const property = fc.property(fc.constantFrom(...files), edits, fc.nat(1500), ([name, file], changes, length) => {
    const bytes = Buffer.from(file.subarray(0, length));
    for (const [at, byte] of changes) bytes[at] = byte;
    try {
      if (name.endsWith(".wav")) return openRecording(bytes).length <= 2 * bytes.length;
      const { width, height, orientation } = imageHeader(formatOf(bytes, "image"), bytes);
      return width >= 0 && height >= 0 && orientation >= 1 && orientation <= 8;
    } catch (error) {
      return error instanceof FileFault;
    }
  });
  fc.assert(property, { seed: 9, numRuns: 10_000 });
});

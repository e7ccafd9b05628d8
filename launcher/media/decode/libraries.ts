// The decoders' own files. They are ES modules, which a CommonJS bundle can't load, so a thread is handed their text.
// A release embeds each file that is read here in just this form (release/contents/bundle.ts).
import { readFileSync } from "node:fs";

export interface Library {
  readonly script: Uint8Array;
  readonly wasm?: Uint8Array;
}

export const LIBRARIES = {
  PNG: (): Library => ({
    script: readFileSync(require.resolve("@jsquash/png/codec/pkg/squoosh_png.js")),
    wasm: readFileSync(require.resolve("@jsquash/png/codec/pkg/squoosh_png_bg.wasm")),
  }),
  JPEG: (): Library => ({
    script: readFileSync(require.resolve("@jsquash/jpeg/codec/dec/mozjpeg_dec.js")),
    wasm: readFileSync(require.resolve("@jsquash/jpeg/codec/dec/mozjpeg_dec.wasm")),
  }),
  WebP: (): Library => ({
    script: readFileSync(require.resolve("@jsquash/webp/codec/dec/webp_dec.js")),
    wasm: readFileSync(require.resolve("@jsquash/webp/codec/dec/webp_dec.wasm")),
  }),
  WAV: (): Library => ({ script: readFileSync(require.resolve("@audio/decode-wav")) }),
} as const;

export type Format = keyof typeof LIBRARIES;

// Each file is decoded in a thread of its own. A decoder's crash ends only that, and its memory goes back at once.
import { Worker } from "node:worker_threads";
import { damaged, FileFault } from "./faults.ts";
import { type Format, LIBRARIES } from "./libraries.ts";

const MOST_SECONDS = 120;

export interface Decoded {
  /** Of an image: [height][width][red, green, blue, alpha]. */
  readonly image: { readonly width: number; readonly height: number; readonly data: Uint8ClampedArray };
  /** Of a sound. */
  readonly channels: readonly Float32Array[];
  /** What the decoder printed. */
  readonly complaints: readonly string[];
}

// As text, since bundlers would rewrite its import(). A library that fails to load is an error of the thread.
const SOURCE = `
const { parentPort, workerData: { format, script, wasm, bytes } } = require("node:worker_threads");
const complaints = [];
const note = (line) => complaints.push(line);
async function load() {
  const library = await import("data:text/javascript;base64," + Buffer.from(script).toString("base64"));
  if (format === "WAV") return () => ({ channels: library.default(bytes).channelData });
  if (format === "PNG") return library.initSync(wasm), () => ({ image: library.decode(bytes) });
  const codec = await library.default({ wasmBinary: wasm, locateFile: String, print: note, printErr: note });
  return () => ({ image: format === "JPEG" ? codec.decode(bytes, false) : codec.decode(bytes) });
}
load().then((decode) => {
  try {
    const { image, channels = image && [image.data] } = decode();
    if (!channels) throw new Error("its pixels can't be decoded");
    parentPort.postMessage({ ...(image ? { image } : { channels }), complaints }, channels.map(({ buffer }) => buffer));
  } catch (error) {
    parentPort.postMessage({ failure: complaints.at(-1) ?? error.message });
  }
});`;

export async function decodeInThread(format: Format, bytes: Uint8Array): Promise<Decoded> {
  const own = new Uint8Array(bytes);
  const workerData = { format, ...LIBRARIES[format](), bytes: own };
  const worker = new Worker(SOURCE, { eval: true, execArgv: [], workerData, transferList: [own.buffer] });
  let timer: NodeJS.Timeout | undefined;
  try {
    const answer = await new Promise<Decoded | { failure: string }>((resolve, reject) => {
      const late = new FileFault(`Decoding takes more than ${MOST_SECONDS} s. Save a smaller copy.`);
      timer = setTimeout(reject, MOST_SECONDS * 1000, late);
      worker.once("message", resolve).on("error", reject);
    });
    if ("failure" in answer) throw damaged(format, answer.failure.replace(/\.$/, ""));
    return answer;
  } finally {
    clearTimeout(timer);
    await worker.terminate();
  }
}

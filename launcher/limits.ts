/** Declared once. The planner reads them here; engines get them as `COLI_*` macros in generated/native/coli_limits.h. */
export const LIMITS = {
  /** Bytes of config.json. */
  configBytes: 16 << 20,
  /** Bytes of a safetensors header or shard index. */
  headerBytes: 100_000_000,
  jsonDepth: 64,
  /** Any one width or count in a config. */
  dimension: 1 << 24,
  layers: 1024,
  /** A number in a config's list. */
  listItem: 2 ** 31 - 1,
  expertsPerLayer: 16384,
  /** Of a residual. */
  streams: 16,
  /** Of a convolution. */
  taps: 32,
  /** Entries that an indexer keeps. */
  selected: 8192,
  /** Values of a key that all heads share. */
  sharedKey: 1024,
  context: 1 << 24,
  /** Rows of one forward pass. */
  chunk: 8192,
  threads: 1024,
  /** Sessions of one engine process. */
  slots: 16,
  /** Folders that one model is read from, mirrors included. */
  drives: 32,
  /** Devices of one engine. */
  gpus: 8,
  /** Processes of one cluster. */
  ranks: 256,
  /** Threads that read experts. */
  readers: 256,
  /** Experts that look-ahead names for a token. */
  guesses: 64,
  /** Tokens of a draft: with the one before it, as many as windowed state gives back. */
  draft: 15,
  corpusBytes: 16 << 20,
  /** Of one image or sound, as its tower reads it. */
  mediaBytes: 1 << 30,
  /** Tokens of one. */
  mediaTokens: 1 << 16,
} as const;

/** Sizes of the memory layouts that the planner and the engines share. */
export const LAYOUT = {
  /** Of a converted model. */
  formatVersion: 1,
  panelRows: 16,
  tileBytes: 1088,
  int4TileColumns: 128,
  int8TileColumns: 64,
  /** Activations are rounded to int8 in records of this many columns and bytes. */
  packedColumns: 128,
  packedBytes: 160,
  /** Positions in one page of keys and values. */
  pageTokens: 16,

  /** Tokens that windowed state can always give back. */
  undoTokens: 16,
  /** A pass has logits for at most this many tokens within prompts, which bounds their memory. */
  logitRows: 32,
  defaultChunk: 512,
  /** Beside each matrix of a slot that streams: disk blocks for its alignment, its start and its end. */
  roomSlack: 3 * 4096,
  defaultReaders: 8,
  /** Slots that the layers share for look-ahead. */
  spareSlots: 4,

  /** Of a GPU's free memory, weights leave so many bytes to working buffers and the driver, or this share if it is more. */
  vramReserve: 256 << 20,
  vramReservePercent: 5,
} as const;

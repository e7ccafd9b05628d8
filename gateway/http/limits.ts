/** What one request may hold. The size of a body and the time to read it are settings. */
export const REQUEST_LIMITS = {
  nesting: 64,
  messages: 4096,
  /** Content parts, or tool calls, of one message. */
  parts: 1024,
  tools: 256,
  openAiStops: 4,
  anthropicStops: 64,
  stopLength: 1024,
  topLogprobs: 32,
} as const;

export const SERVER_LIMITS = {
  connections: 1024,
  connectionsPerAddress: 256,
  /** Longer than clients keep an idle connection, so that it is they who close it. */
  idleSeconds: 75,
  /** Of silence in a stream. */
  keepAliveSeconds: 10,
  /** For the last responses, at shutdown. */
  graceSeconds: 1,
} as const;

// The settings of the HTTP server.
import { z } from "zod";
import { number, ON_OR_OFF, oneOf, type Setting, whole } from "./setting-types.ts";

export const SERVE_DEFAULTS = {
  host: "127.0.0.1",
  port: 8000,
  maxBody: 4 << 20,
  maxMediaBody: 64 << 20,
  readTimeout: 30,
} as const;
export const EFFORTS = ["minimal", "low", "medium", "high", "xhigh", "max"] as const;

function listOf(item: z.ZodType<string, string>): z.ZodType<string[], string> {
  return z
    .string()
    .transform((text) => text.split(/[\s,]+/).filter(Boolean))
    .pipe(z.array(item).min(1));
}

export const SERVE_SETTING_ROWS = {
  host: {
    flag: "--host <ADDRESS>",
    help: `the address to listen on; by default ${SERVE_DEFAULTS.host}, and all but loopback need --api-key`,
    expects: "an address or a host name",
    schema: z.string().trim().min(1),
  },
  port: { flag: "--port <N>", help: `by default ${SERVE_DEFAULTS.port}; 0 is any free port`, ...whole(0, 65535) },
  modelId: {
    flag: "--model-id <NAME>",
    variables: ["COLI_MODEL_ID"],
    help: "the model's name in the API; by default its Hugging Face id or its folder's name",
    expects: "a name",
    schema: z.string().trim().min(1),
  },
  effort: {
    flag: "--effort <LEVEL>",
    help: "the reasoning effort of requests that give none; it implies --think",
    ...oneOf(...EFFORTS),
  },
  apiKey: {
    flag: "--api-key <KEY>",
    variables: ["COLI_API_KEY"],
    help: "the key that clients send as a bearer token or as x-api-key",
    expects: "printable ASCII",
    schema: z
      .string()
      .trim()
      .regex(/^[ -~]+$/),
  },
  allowInsecureBind: {
    flag: "--allow-insecure-bind <on|off>",
    variables: ["COLI_ALLOW_INSECURE_BIND"],
    help: "let other machines in without a key; by default off",
    ...ON_OR_OFF,
  },
  allowedHost: {
    flag: "--allowed-host <LIST>",
    variables: ["COLI_ALLOWED_HOSTS"],
    help: "more names that a request's Host may have, or * for any; may be repeated",
    expects: "host names such as box.local, or *",
    schema: listOf(z.string().regex(/^(\*|[\w.:[\]-]+)$/)),
  },
  corsOrigin: {
    flag: "--cors-origin <LIST>",
    help: "pages that may call: ORIGIN replaces the local defaults, +ORIGIN adds to them, * is any; may be repeated",
    expects: "origins such as https://example.org or +http://localhost:3000, or *",
    schema: listOf(z.string().regex(/^\+?(\*|null|[a-z][\w+.-]*:\/\/[^/*]+\/?)$/i)),
  },
  maxBody: {
    flag: "--max-body <BYTES>",
    variables: ["COLI_MAX_BODY"],
    help: `the largest request body; by default ${SERVE_DEFAULTS.maxBody}, or ${SERVE_DEFAULTS.maxMediaBody} for a model that takes images or audio`,
    ...whole(1, 256 << 20),
  },
  readTimeout: {
    flag: "--read-timeout <SECONDS>",
    help: `how long a request may take to arrive; by default ${SERVE_DEFAULTS.readTimeout}`,
    expects: "a number of seconds from 0.1 to 3600",
    schema: number.pipe(z.number().min(0.1).max(3600)),
  },
} as const satisfies Record<string, Setting<unknown>>;

export const SERVE_SETTINGS = Object.keys(SERVE_SETTING_ROWS) as (keyof typeof SERVE_SETTING_ROWS)[];

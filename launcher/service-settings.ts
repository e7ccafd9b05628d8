// The settings of a model that many callers share: its sessions, its queue, and what it keeps of conversations.
import { z } from "zod";
import { LIMITS } from "./limits.ts";
import { number, ON_OR_OFF, type Setting, whole } from "./setting-types.ts";
import { numberInto } from "./settings/engine-readers.ts";

export const SERVICE_SETTING_ROWS = {
  kvSlots: {
    flag: "--kv-slots <N>",
    variables: ["COLI_KV_SLOTS"],
    help: "sessions that run at once; by default up to 4, as memory allows",
    ...whole(1, LIMITS.slots),
    engine: { flags: { "--slots N": numberInto("slots") } },
  },
  snapshotGb: {
    flag: "--snapshot-gb <GB>",
    variables: ["COLI_SNAPSHOT_GB"],
    help: "memory for copies of sessions, in 10⁹ bytes and within --ram; by default as memory allows",
    expects: "a number of GB, such as 2 or 0.5",
    schema: number.pipe(z.number().min(0).max(1e6)),
    needs: "snapshot",
  },
  maxQueue: {
    flag: "--max-queue <N>",
    variables: ["COLI_MAX_QUEUE"],
    help: "requests that may wait for a session; by default 8",
    ...whole(0, 100_000),
  },
  queueTimeout: {
    flag: "--queue-timeout <SECONDS>",
    variables: ["COLI_QUEUE_TIMEOUT"],
    help: "how long one may wait; by default 300",
    expects: "a number of seconds above 0, at most 1000000",
    schema: number.pipe(z.number().positive().max(1e6)),
  },
  kvSave: {
    flag: "--kv-save <on|off>",
    variables: ["KVSAVE"],
    help: "keep conversations on disk between runs; by default on",
    ...ON_OR_OFF,
    needs: "snapshot",
  },
  kvDir: {
    flag: "--kv-dir <FOLDER>",
    variables: ["COLI_KV_DIR"],
    help: "where to keep them; by default in the model's folder",
    expects: "a folder",
    schema: z.string().min(1),
    needs: "snapshot",
  },
} as const satisfies Record<string, Setting<unknown>>;

export const SERVICE_SETTINGS = Object.keys(SERVICE_SETTING_ROWS) as (keyof typeof SERVICE_SETTING_ROWS)[];

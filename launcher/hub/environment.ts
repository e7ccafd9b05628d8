import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { readText } from "../files.ts";

// The variables of Python's huggingface_hub, with its order of precedence.

export function cacheFolder(): string {
  return pathVariable("HF_HUB_CACHE") ?? pathVariable("HUGGINGFACE_HUB_CACHE") ?? join(hubHome(), "hub");
}

export function endpoint(): string {
  return (process.env.HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, "");
}

export function accessToken(): string | undefined {
  const given = (process.env.HF_TOKEN || process.env.HUGGING_FACE_HUB_TOKEN)?.trim();
  if (given) return given;
  const saved = pathVariable("HF_TOKEN_PATH") ?? join(hubHome(), "token");
  return existsSync(saved) ? readText(saved).trim() || undefined : undefined;
}

/** The name of the variable that forbids the network, if one does. */
export function offlineVariable(): string | undefined {
  const name = process.env.HF_HUB_OFFLINE ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE";
  return /^(1|on|yes|true)$/i.test(process.env[name] ?? "") ? name : undefined;
}

/** A shell leaves the `~` of `--model=~/x` or of a quoted variable as it is. */
export function absolutePath(path: string): string {
  return resolve(path.replace(/^~(?=$|[\\/])/, homedir));
}

function hubHome(): string {
  return pathVariable("HF_HOME") ?? join(pathVariable("XDG_CACHE_HOME") ?? join(homedir(), ".cache"), "huggingface");
}

function pathVariable(name: string): string | undefined {
  const value = process.env[name];
  return value ? absolutePath(value) : undefined;
}

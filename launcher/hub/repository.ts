import { downloadFile, listFiles, modelInfo } from "@huggingface/hub";
import { z } from "zod";
import { messageOf, Refusal } from "../errors.ts";
import { COMMIT } from "./cache.ts";
import { accessToken, endpoint } from "./environment.ts";

export interface RemoteFile {
  name: string;
  size: number;
  /** Its name in the cache: the SHA-256 of a large file, Git's id of a small one. */
  blob: string;
  sha256?: string;
}

/** A failure that another try may get past. */
export class Interruption extends Refusal {}

const digest = z.string().regex(COMMIT);
const treeEntry = z.object({
  path: z.string(),
  size: z.int().nonnegative(),
  oid: digest,
  lfs: z.object({ oid: digest }).nullish(),
});

/** The Hub serves anything larger only through its Xet protocol. */
const PLAIN_HTTP_BYTES = 50e9;

/** A model on the Hub. Every failure is a `Refusal`. */
export class Repository {
  private readonly hubUrl = endpoint();
  private readonly token = accessToken();

  constructor(readonly id: string) {
    if (!/^https?:/.test(this.hubUrl) || !URL.canParse(this.hubUrl)) {
      throw new Refusal(`HF_ENDPOINT is "${this.hubUrl}", which is not an http(s) address. Correct it or unset it.`);
    }
    // fetch would quote the token in its own complaint.
    if (/[^!-~]/.test(this.token ?? "")) {
      throw new Refusal("HF_TOKEN, or the saved token file, has characters that no token has. Copy the token again.");
    }
  }

  /** The newest commit of `main` and its files: those at the top, and in any of these `folders`. */
  async latest(folders: readonly string[]): Promise<{ commit: string; files: RemoteFile[] }> {
    const options = { hubUrl: this.hubUrl, fetch: this.request.bind(this) };
    try {
      const info = await modelInfo({ ...options, name: this.id, revision: "main", additionalFields: ["sha"] });
      const commit = digest.parse(info.sha);
      const files: RemoteFile[] = [];
      const list = async (folder?: string): Promise<void> => {
        const prefix = folder ? `${folder}/` : "";
        const repo = { type: "model", name: this.id } as const;
        for await (const entry of listFiles({ ...options, repo, revision: commit, path: folder })) {
          if (!folder && entry.type === "directory" && folders.includes(entry.path)) await list(entry.path);
          if (entry.type !== "file" || !entry.path.startsWith(prefix) || /[\\/]/.test(entry.path.slice(prefix.length)))
            continue;
          const { path, size, oid, lfs } = treeEntry.parse(entry);
          files.push({ name: path, size, blob: lfs?.oid ?? oid, sha256: lfs?.oid });
        }
      };
      await list();
      return { commit, files };
    } catch (error) {
      if (error instanceof Refusal) throw error;
      throw new Refusal(`${this.hubUrl} gave no valid file list for ${this.id}. Check HF_ENDPOINT and the network.`);
    }
  }

  /** The bytes of a file from `offset` on. */
  async *read(commit: string, file: RemoteFile, offset: number, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    // The package's stream passes on only the text of a failed request.
    let failure: unknown;
    const request: typeof fetch = (url, init) =>
      this.request(url, { signal, ...init }).catch((error: unknown) => {
        failure = error;
        throw error;
      });
    const url = `${this.hubUrl}/${this.id}/resolve/${commit}/${file.name.split("/").map(encodeURIComponent).join("/")}`;
    try {
      const blob = await downloadFile({
        repo: { type: "model", name: this.id },
        path: file.name,
        revision: commit,
        hubUrl: this.hubUrl,
        fetch: request,
        // Saves a probe for each file, which needs headers that mirrors do not all send.
        downloadInfo: file.size > PLAIN_HTTP_BYTES ? undefined : { url, size: file.size, etag: file.blob },
      });
      if (blob) yield* blob.slice(offset).stream();
    } catch (error) {
      throw (
        failure ??
        new Interruption(
          `The download of ${file.name} of ${this.id} broke off (${causeOf(error)}). Run again to resume.`,
        )
      );
    }
  }

  private async request(url: string | URL | Request, init?: RequestInit): Promise<Response> {
    const headers = new Headers(init?.headers);
    // The package would accept only huggingface.co's own form of token, and a private mirror has others.
    if (this.token && new URL(String(url)).origin === new URL(this.hubUrl).origin) {
      headers.set("Authorization", `Bearer ${this.token}`);
    }
    const response = await fetch(url, { ...init, headers }).catch((error: unknown) => {
      throw new Interruption(
        `Cannot reach ${this.hubUrl} to download ${this.id} (${causeOf(error)}). ` +
          "Check the network and HF_ENDPOINT, or give a local folder.",
      );
    });
    if (response.ok) return response;
    await response.body?.cancel();
    throw this.refusalOf(response);
  }

  private refusalOf({ status, headers, url }: Response): Refusal {
    const access = this.token ? "check that HF_TOKEN or the saved token has access" : "set HF_TOKEN";
    if (headers.get("X-Error-Code") === "GatedRepo") {
      return new Refusal(`${this.id} is gated. Accept its terms at ${this.hubUrl}/${this.id}, and ${access}.`);
    }
    if (headers.get("X-Error-Code") === "EntryNotFound") {
      return new Refusal(`${url.split("?")[0]} is listed but is not there. Try again later, or check HF_ENDPOINT.`);
    }
    // The Hub answers 401 for a missing model too, so as not to reveal private ones.
    if ([401, 403, 404].includes(status)) {
      return new Refusal(
        `${this.id} is not a folder here, and was not found at ${this.hubUrl} (HTTP ${status}). ` +
          `Check the spelling; if it is private or gated, ${access}.`,
      );
    }
    return new Interruption(`${this.hubUrl} answered HTTP ${status} for ${this.id}. Try again later.`);
  }
}

/** fetch says only "fetch failed", and keeps the reason in `cause`. */
function causeOf(error: unknown): string {
  const cause = (error instanceof Error && error.cause) || error;
  return messageOf(cause) || String((cause as NodeJS.ErrnoException).code);
}

import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

export const ID = "acme/tiny";
export const COMMIT = "c0".repeat(20);
const TREE = `/api/models/${ID}/tree/${COMMIT}`;

export interface MockHub {
  url: string;
  requests: IncomingMessage[];
  /** Answers a request in the hub's place, if it returns true. */
  intercept?: (request: IncomingMessage, response: ServerResponse) => boolean;
  /** The size to list for every file, in place of its own. */
  listedSize?: number;
  close(): void;
}

export function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

export function gitId(text: string): string {
  return createHash("sha1")
    .update(`blob ${Buffer.byteLength(text)}\0${text}`)
    .digest("hex");
}

/** Serves one repository on the loopback address. Its files are there only under `COMMIT`, not under `main`. */
export async function startHub(files: Record<string, string>): Promise<MockHub> {
  const server = createServer((request, response) => {
    hub.requests.push(request);
    if (hub.intercept?.(request, response)) return;
    const path = decodeURIComponent(new URL(request.url ?? "", hub.url).pathname);
    const content = files[path.replace(`/${ID}/resolve/${COMMIT}/`, "")];
    if (path === `/api/models/${ID}/revision/main`) {
      response.end(JSON.stringify({ id: ID, sha: COMMIT }));
    } else if (path.startsWith(TREE)) {
      const prefix = `${path}/`.slice(TREE.length + 1);
      const inside = Object.entries(files).filter(([name]) => name.startsWith(prefix));
      const entries = inside.map(([name, text]) => {
        const slash = name.indexOf("/", prefix.length);
        if (slash >= 0) return { type: "directory", path: name.slice(0, slash), size: 0, oid: gitId("") };
        const lfs = name.endsWith(".safetensors") ? { oid: sha256(text) } : undefined;
        return { type: "file", path: name, size: hub.listedSize ?? Buffer.byteLength(text), oid: gitId(text), lfs };
      });
      response.end(JSON.stringify([...new Map(entries.map((entry) => [entry.path, entry])).values()]));
    } else if (content === undefined) {
      response.writeHead(401, { "X-Error-Code": "RepoNotFound" }).end();
    } else {
      const start = Number(/\d+/.exec(request.headers.range ?? "0"));
      response.writeHead(start > 0 ? 206 : 200).end(Buffer.from(content).subarray(start));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const hub: MockHub = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests: [],
    close: () => server.close().closeAllConnections(),
  };
  onTestFinished(hub.close);
  return hub;
}

// The socket, and the limits that apply before a request is whole.
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { createServer, type Server, STATUS_CODES } from "node:http";
import { type AddressInfo, BlockList, isIPv6, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import { log } from "../../launcher/output.ts";
import { SERVE_DEFAULTS } from "../../launcher/serve-settings.ts";
import { ApiError, eitherError } from "./errors.ts";
import { SERVER_LIMITS } from "./limits.ts";
import type { ServeOptions } from "./options.ts";

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

async function bindAddress({ host = SERVE_DEFAULTS.host, apiKey, allowInsecureBind }: ServeOptions): Promise<string> {
  const { address, family } = await lookup(host.replace(/^\[(.*)\]$/, "$1")).catch((error: unknown) => {
    throw new Refusal(`--host ${host} has no address (${messageOf(error)}). Give one of this machine's.`);
  });
  if (apiKey || LOOPBACK.check(address, family === 6 ? "ipv6" : "ipv4")) return address;
  const danger = `--host ${host} lets other machines in, and there is no API key.`;
  if (!allowInsecureBind) throw new Refusal(`${danger} Pass --api-key or set COLI_API_KEY.`);
  log(`Warning: ${danger}`);
  return address;
}

function limitConnections(server: Server): void {
  const counts = new Map<string | undefined, number>();
  server.maxConnections = SERVER_LIMITS.connections;
  server.on("connection", (socket: Socket) => {
    const address = socket.remoteAddress;
    const count = (counts.get(address) ?? 0) + 1;
    if (count > SERVER_LIMITS.connectionsPerAddress) return void socket.destroy();
    counts.set(address, count);
    socket.once("close", () => {
      const left = (counts.get(address) ?? 1) - 1;
      if (left > 0) counts.set(address, left);
      else counts.delete(address);
    });
  });
}

function refuseBroken({ code }: NodeJS.ErrnoException, socket: Duplex, seconds: number): void {
  const error =
    code === "ERR_HTTP_REQUEST_TIMEOUT"
      ? new ApiError(408, "request_timeout", `The request took more than ${seconds} s to arrive (--read-timeout).`)
      : new ApiError(code === "HPE_HEADER_OVERFLOW" ? 431 : 400, "invalid_http", `The request is broken (${code}).`);
  const body = JSON.stringify(eitherError(error));
  const head = [
    `HTTP/1.1 ${error.status} ${STATUS_CODES[error.status]}`,
    "Content-Type: application/json",
    `Content-Length: ${Buffer.byteLength(body)}`,
    "Connection: close",
  ];
  if (socket.writable) socket.write(`${head.join("\r\n")}\r\n\r\n${body}`);
  socket.destroy();
}

export interface Address {
  readonly url: string;
  readonly port: number;
}

/** A URL that works on this machine, also for a server on all of its addresses. */
function addressOf(server: Server): Address {
  const { address, port } = server.address() as AddressInfo;
  const host = { "0.0.0.0": "127.0.0.1", "::": "::1" }[address] ?? address;
  return { url: `http://${isIPv6(host) ? `[${host}]` : host}:${port}`, port };
}

export async function listen(options: ServeOptions): Promise<Address & { server: Server }> {
  const { port = SERVE_DEFAULTS.port, readTimeout = SERVE_DEFAULTS.readTimeout } = options;
  const address = await bindAddress(options);
  const timeout = Math.ceil(readTimeout * 1000);
  const server = createServer({
    requestTimeout: timeout,
    headersTimeout: timeout,
    connectionsCheckingInterval: Math.min(timeout, 1000),
    keepAliveTimeout: SERVER_LIMITS.idleSeconds * 1000,
  });
  limitConnections(server);
  server.on("clientError", (error, socket) => refuseBroken(error, socket, readTimeout));
  await once(server.listen(port, address), "listening").catch((error: NodeJS.ErrnoException) => {
    throw new Refusal(
      error.code === "EADDRINUSE"
        ? `Port ${port} of ${address} is in use. Pass another --port, or end a server of coli's with \`coli stop\`.`
        : `Can't listen on port ${port} of ${address} (${error.code}). Pass another --host or --port.`,
    );
  });
  server.on("error", (error) => log(`The server could not accept a connection: ${error.message}`));
  return { server, ...addressOf(server) };
}

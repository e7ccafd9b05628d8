// The official clients, and raw HTTP, for a started gateway.
import { type IncomingHttpHeaders, type OutgoingHttpHeaders, request } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import type { StartedGateway } from "../support/gateway.ts";

export function clientsOf({ url }: StartedGateway, apiKey = "unused") {
  return {
    openai: new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 }),
    anthropic: new Anthropic({ baseURL: url, apiKey, authToken: null, maxRetries: 0, timeout: 60_000 }),
  };
}

export function asking(content: string) {
  return { model: "tiny", messages: [{ role: "user" as const, content }], max_tokens: 20 };
}

export async function all<Item>(items: AsyncIterable<Item> | Promise<AsyncIterable<Item>>): Promise<Item[]> {
  const found = [];
  for await (const item of await items) found.push(item);
  return found;
}

/** Unlike fetch, it sends any header. The body is chunked unless the headers give its length. */
export function send(
  { port }: StartedGateway,
  line: string,
  headers: OutgoingHttpHeaders = {},
  body?: string | Uint8Array,
) {
  const [method, path] = line.split(" ");
  return new Promise<{ status: unknown; headers: IncomingHttpHeaders; body: ReturnType<typeof JSON.parse> }>(
    (resolve, reject) => {
      const sent = request({ host: "127.0.0.1", port, method, path, headers, agent: false }, async (response) => {
        const received = await text(response);
        const isJson = received && response.headers["content-type"]?.includes("json");
        resolve({
          status: response.statusCode,
          headers: response.headers,
          body: isJson ? JSON.parse(received) : received,
        });
      }).on("error", reject);
      if (body) sent.write(body);
      sent.end();
    },
  );
}

/** All that the server says until it closes the connection. */
export function sendBytes({ port }: StartedGateway, bytes: string): Promise<string> {
  const socket = connect(port, "127.0.0.1");
  socket.write(bytes);
  return text(socket);
}

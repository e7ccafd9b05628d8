// The server's routes. Paths are relative, so that the page works under a proxy's prefix.

/** Without the key, it has only `status`. */
export interface Health {
  readonly status: string;
  readonly scheduler?: { readonly active: number; readonly queued: number; readonly capacity: number };
  readonly tiers?: Readonly<Record<"vram" | "ram" | "disk" | "vram_gb" | "ram_gb", number>>;
  readonly hwinfo?: { readonly cores: number; readonly cpu: string; readonly ram_total_gb: number };
}

export type Turn = Readonly<
  Record<
    | "wall_s"
    | "prompt_tokens"
    | "completion_tokens"
    | "expert_wait_s"
    | "expert_matmul_s"
    | "attention_s"
    | "lm_head_s",
    number
  >
>;

export interface ExpertMap {
  readonly rows: number;
  readonly cols: number;
  /** For each expert, 64 times its tier plus the bit length of its usage count. */
  readonly cells: Uint8Array;
}

export interface ChatMessage {
  readonly role: "system" | "user" | "assistant";
  /** Or OpenAI's content parts. */
  readonly content: string | readonly object[];
}

export interface Chunk {
  readonly choices?: readonly {
    readonly delta?: { readonly content?: string | null; readonly reasoning_content?: string | null };
    readonly finish_reason?: string | null;
  }[];
  readonly usage?: { readonly prompt_tokens: number; readonly completion_tokens: number } | null;
  readonly error?: { readonly message: string };
}

function hexNumbers(hex: string, digits: number): number[] {
  return Array.from({ length: hex.length / digits }, (_, at) =>
    Number.parseInt(hex.slice(at * digits, (at + 1) * digits), 16),
  );
}

export class Api {
  constructor(readonly key: string) {}

  private send(path: string, init: RequestInit = {}): Promise<Response> {
    const headers = { "Content-Type": "application/json", ...(this.key && { Authorization: `Bearer ${this.key}` }) };
    return fetch(path, { ...init, headers, cache: "no-store" });
  }

  private async accepted(path: string, init?: RequestInit): Promise<Response> {
    const response = await this.send(path, init);
    if (response.ok) return response;
    const body: Chunk = await response.json().catch(() => ({}));
    throw new Error(body.error?.message ?? `The server answered ${response.status}.`);
  }

  async json<Body>(path: string, method = "GET"): Promise<Body> {
    return (await this.accepted(path, { method })).json();
  }

  /** A restarting engine is a 503 with a body. */
  async health(): Promise<Health> {
    return (await this.send("health")).json();
  }

  async expertMap(): Promise<ExpertMap> {
    const { rows, cols, map } = await this.json<{ rows: number; cols: number; map: string }>("experts");
    return { rows, cols, cells: Uint8Array.from(hexNumbers(map, 2)) };
  }

  /** The cells of each decode step after `since`. */
  async steps(since: number): Promise<{ latest: number; steps: number[][] }> {
    type Body = { rows: number; cols: number; live_seq: number; steps: string[] };
    const { rows, cols, live_seq, steps } = await this.json<Body>(`experts?since=${since}`);
    return { latest: live_seq, steps: steps.map((hex) => hexNumbers(hex, rows * cols <= 1 << 16 ? 4 : 6)) };
  }

  /** Yields the chunks that arrived together. */
  async *chat(request: object, signal: AbortSignal): AsyncGenerator<Chunk[]> {
    const body = JSON.stringify({ ...request, stream: true, stream_options: { include_usage: true } });
    const response = await this.accepted("v1/chat/completions", { method: "POST", body, signal });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
      const lines = (rest + piece.value).split("\n");
      rest = lines.pop() ?? "";
      yield lines.filter((line) => line.startsWith("data: {")).map((line) => JSON.parse(line.slice("data: ".length)));
    }
  }
}

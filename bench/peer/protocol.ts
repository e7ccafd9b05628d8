import { z } from "zod";

export interface PeerRequest {
  model: string;
  threads: number;
}

const speed = z.object({ prefill_tps: z.number().positive(), decode_tps: z.number().positive() });

export const peerRound = z.object({
  build: z.object({
    release: z.string(),
    /** The CPU back end that llama.cpp chose, where its build has several. */
    library: z.string().nullable(),
    features: z.array(z.string()),
    repacked_bytes: z.number(),
  }),
  load_s: z.number(),
  peak_rss_bytes: z.number(),
  flash_attention: z.object({ on: speed, off: speed }),
});

export type Speed = z.infer<typeof speed>;
export type PeerRound = z.infer<typeof peerRound>;

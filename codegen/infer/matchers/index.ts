import { matchChannelDecay, matchHeadDecay } from "./delta.ts";
import { matchExperts } from "./experts.ts";
import { matchConvolution } from "./gated-convolution.ts";
import { matchGroupedAttention } from "./grouped-attention.ts";
import { matchLatentAttention } from "./latent-attention.ts";
import type { Matcher } from "./matcher.ts";
import { matchMlp } from "./mlp.ts";

/** The first that fits a module wins, so the more particular come first. */
export const MIXERS: readonly Matcher[] = [
  matchLatentAttention,
  matchHeadDecay,
  matchChannelDecay,
  matchConvolution,
  matchGroupedAttention,
];

export const FEED_FORWARDS: readonly Matcher[] = [matchExperts, matchMlp];

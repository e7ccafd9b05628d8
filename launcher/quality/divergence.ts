/** As `coli bench --quality --json` prints it. */
export interface Quality {
  /** The tokens that were predicted: all but the first of each piece. */
  readonly predictions: number;
  readonly perplexity: number;
  readonly exact_perplexity: number;
  /** The mean of KL(exact ‖ measured), in nats. */
  readonly kl_divergence: number;
  /** The share of positions with the same likeliest token. */
  readonly top_token_agreement: number;
}

function likeliest(logits: Float32Array): number {
  let best = 0;
  for (let id = 1; id < logits.length; id++) if ((logits[id] as number) > (logits[best] as number)) best = id;
  return best;
}

/** Sums, position by position, how far a run's predictions are from the exact ones. */
export class Divergence {
  private readonly sums = { count: 0, loss: 0, exactLoss: 0, divergence: 0, agreed: 0 };

  /** `next` is the token that really follows. */
  add(exact: Float32Array, measured: Float32Array, next: number): void {
    const [exactTop, measuredTop] = [likeliest(exact), likeliest(measured)];
    const [exactPeak, measuredPeak] = [exact[exactTop] as number, measured[measuredTop] as number];
    let exactTotal = 0;
    let measuredTotal = 0;
    let weightedGap = 0;
    for (let id = 0; id < exact.length; id++) {
      const exactLogit = (exact[id] as number) - exactPeak;
      const measuredLogit = (measured[id] as number) - measuredPeak;
      const weight = Math.exp(exactLogit);
      exactTotal += weight;
      measuredTotal += Math.exp(measuredLogit);
      weightedGap += weight * (exactLogit - measuredLogit);
    }
    this.sums.count++;
    this.sums.loss += Math.log(measuredTotal) + measuredPeak - (measured[next] as number);
    this.sums.exactLoss += Math.log(exactTotal) + exactPeak - (exact[next] as number);
    this.sums.divergence += weightedGap / exactTotal + Math.log(measuredTotal / exactTotal);
    this.sums.agreed += Number(exactTop === measuredTop);
  }

  result(): Quality {
    const { count, loss, exactLoss, divergence, agreed } = this.sums;
    return {
      predictions: count,
      perplexity: Math.exp(loss / count),
      exact_perplexity: Math.exp(exactLoss / count),
      kl_divergence: divergence / count,
      top_token_agreement: agreed / count,
    };
  }
}

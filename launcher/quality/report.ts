// `coli bench --quality`.
import type { Host } from "../host.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { isQuant } from "../model/formats.ts";
import { planModel } from "../model/plan.ts";
import { log, print, printJson, table } from "../output.ts";
import type { Settings } from "../settings.ts";
import { enginePredictor, piecesOf, withReference } from "./measure.ts";
import { textIds } from "./text.ts";

interface QualityOptions extends Settings {
  readonly text?: string;
  readonly json?: boolean;
}

function isConverted({ inventory, storedFormat }: Checkpoint): boolean {
  const weights = [...inventory.weights, ...inventory.expertLayers.flatMap(({ expert }) => expert(0))];
  return weights.some((weight) => isQuant(storedFormat(weight)));
}

export async function reportQuality(host: Host, checkpoint: Checkpoint, options: QualityOptions): Promise<void> {
  const ids = textIds(checkpoint, options.text);
  const { family, context } = planModel(checkpoint, options, true);
  const pieces = piecesOf(ids, context);
  const exact = enginePredictor(host, checkpoint, pieces, { ...options, quant: undefined, exact: true });
  const measured = enginePredictor(host, checkpoint, pieces, options);
  const converted = isConverted(checkpoint);
  if (converted) {
    log(
      `${checkpoint.folder} is converted, so it has no original to compare with: these figures leave out the rounding of its weights. To include that, pass the original model with --quant.`,
    );
  }
  log(`Reading ${ids.length} tokens twice, first with --exact on the weights as stored`);
  const quality = await withReference(pieces, exact, (compare) => compare(measured));
  const run = {
    family,
    quant: options.quant ?? null,
    exact: options.exact ?? false,
    converted,
    tokens: ids.length,
    context,
  };
  if (options.json) return printJson({ ...run, ...quality });
  print(
    table([
      ["Engine", `${family}, weights ${options.quant ?? "as stored"}${options.exact ? ", exact" : ""}`],
      [
        "Text",
        `${options.text ?? "built in"}, ${ids.length} tokens${pieces.length > 1 ? ` in ${pieces.length} pieces` : ""}`,
      ],
      ["Perplexity", `${quality.perplexity.toFixed(3)}; exact ${quality.exact_perplexity.toFixed(3)}`],
      ["KL divergence", `${quality.kl_divergence.toPrecision(3)} nats a token`],
      ["Same top token", `${(100 * quality.top_token_agreement).toFixed(1)}%`],
    ]),
  );
}

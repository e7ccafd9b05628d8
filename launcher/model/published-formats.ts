// What config.json says of a checkpoint's formats, for a plan without the weights and for `synth`.
import { Refusal } from "../errors.ts";
import type { JsonConfig } from "./config-reader.ts";
import type { Weight } from "./declarations.ts";
import type { FloatFormat, Scaled } from "./formats.ts";

const FP4_GROUP = 32;

/** Codes in blocks of `blockRows` by `group`, each under a float32 or, with `powers`, an e8m0 byte. */
export interface Blocks {
  readonly bits: 4 | 8;
  readonly blockRows: number;
  readonly group: number;
  readonly powers: boolean;
}

export class PublishedFormats {
  readonly floats: FloatFormat;
  private readonly fp8: Blocks | undefined;
  private readonly fp4Experts: boolean;
  private readonly unconverted: ReadonlySet<unknown>;

  constructor(config: JsonConfig) {
    const setting = (key: string): unknown => config.find(`quantization_config.${key}`).value;
    const { value: dtype } = config.find("dtype|torch_dtype");
    this.floats = dtype === "float32" ? "f32" : dtype === "float16" ? "f16" : "bf16";
    const method = setting("quant_method");
    const block = String(setting("weight_block_size") ?? "128,128");
    if (method === "fp8" && !["128,128", "32,32", "1,32"].includes(block)) {
      throw new Refusal(
        `${config.path}: quantization_config.weight_block_size = [${block.slice(0, 200)}] is not implemented. Supported: [128,128], [32,32], [1,32].`,
      );
    }
    const [blockRows, group] = block.split(",").map(Number) as [number, number];
    this.fp8 = method === "fp8" ? { bits: 8, blockRows, group, powers: setting("scale_fmt") === "ue8m0" } : undefined;
    const { value: expertType } = config.find("quantization_config.expert_dtype|expert_dtype");
    this.fp4Experts = method === "compressed-tensors" || (method === "fp8" && expertType === "fp4");
    this.unconverted = new Set([setting("modules_to_not_convert") ?? []].flat());
  }

  blocksOf({ kind, precision, part, view }: Weight): Blocks | undefined {
    if (view.transposed || view.shape.length >= 4) return undefined;
    if (part !== undefined && this.fp4Experts) return { bits: 4, blockRows: 1, group: FP4_GROUP, powers: true };
    if (kind === "table") return this.fp8?.powers ? { ...this.fp8, blockRows: 1, group: 32 } : this.fp8;
    // Publishers leave alone what --quant leaves alone, and the embedding and head too.
    if (kind !== "matrix" || precision === "as-stored" || precision === "at-least-int8") return undefined;
    return this.unconverted.has(view.name.replace(/\.weight$/, "")) ? undefined : this.fp8;
  }

  formatOf(weight: Weight): FloatFormat | Scaled {
    const blocks = this.blocksOf(weight);
    if (!blocks) return this.floats;
    const scales = weight.rows * Math.ceil(weight.columns / blocks.group);
    return { bits: blocks.bits, scaleBytes: scales * (blocks.powers ? 1 : 4) };
  }
}

// Where a checkpoint keeps its routed experts.
import { block, type Code, doubt, literal, options } from "../code.ts";
import type { Module, Shape } from "../tensors.ts";
import { DOWN, gatedNames, namesOption } from "./mlp.ts";

export interface Layout {
  readonly count: number;
  readonly inner: number;
  readonly says: string;
  /** The options of `experts`. `prefix` goes ahead of the tensors' names. */
  entries(prefix: string): { layout: Code | undefined; biases?: Code | undefined };
}

/** transformers loads either of these as the other, and saves whichever it was given. */
const USUAL_STACK = { gateUp: "experts.gate_up_proj", down: "experts.down_proj" };

export function takeSeparate(module: Module, width: number): Layout | undefined {
  const at = module.names().flatMap((name) => /^([\w.]+?)\.0\./.exec(name)?.[1] ?? [])[0];
  const gated = at ? gatedNames(module.at(`${at}.0`), width) : undefined;
  if (!at || gated?.names.length !== 3) return undefined;
  let count = 0;
  while (module.at(`${at}.${count}`).takeWeights(...gated.names)) count++;
  return {
    count,
    inner: gated.inner,
    says: "three tensors each",
    entries(prefix) {
      const given = { at: prefix + at === "experts" ? undefined : literal(prefix + at), names: namesOption(gated) };
      return { layout: given.at || given.names ? block("expert-layout", "separateExperts", given) : undefined };
    },
  };
}

export function takeStacked(module: Module, width: number): Layout | undefined {
  const stacks = module.names().filter((name) => module.shape(name)?.length === 3);
  const down = stacks.find((name) => DOWN.test(name.replace(/\.weight$/, "").replace(/.*\./, "")));
  const gateUp = stacks.find((name) => name !== down);
  if (stacks.length !== 2 || !down || !gateUp) return undefined;
  const [count, rows, columns] = module.shape(down) as Shape as [number, number, number];
  const transposed = String(module.shape(gateUp)) !== `${count},${2 * columns},${width}` || rows !== width;
  if (transposed && String(module.shape(gateUp)) !== `${count},${width},${2 * rows}`) return undefined;
  module.take(gateUp, down);
  const biasOf = (name: string): string =>
    name.endsWith(".weight") ? name.replace(/weight$/, "bias") : `${name}_bias`;
  const hasBiases = module.take(biasOf(gateUp), biasOf(down));
  return {
    count,
    inner: transposed ? rows : columns,
    says: `stacked${transposed ? " and transposed" : ""}${hasBiases ? ", with biases" : ""}`,
    entries(prefix) {
      const names = { gateUp: literal(prefix + gateUp), down: literal(prefix + down) };
      const isUsual = !transposed && prefix + gateUp === USUAL_STACK.gateUp && down === USUAL_STACK.down;
      const halves = block("expert-layout", isUsual ? "stackedOrSeparateExperts" : "stackedExperts", {
        ...names,
        transposed: transposed ? "true" : undefined,
      });
      const alternating = block("interleaved", "interleavedExperts", {
        ...names,
        transposed: transposed ? "true" : undefined,
      });
      const orders = (type: "block" | "bool", about: string, a: Code, b: Code): Code => {
        const both = [
          { code: a, says: "in two halves" },
          { code: b, says: "alternately" },
        ];
        return doubt(about, type, hasBiases ? both.toReversed() : both);
      };
      const biases = { gateUp: literal(prefix + biasOf(gateUp)), down: literal(prefix + biasOf(down)) };
      return {
        layout: orders("block", "how the experts' gate and up rows lie", halves, alternating),
        biases: hasBiases ? options({ ...biases, interleaved: String(transposed) }) : undefined,
      };
    },
  };
}

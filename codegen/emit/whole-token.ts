// Whether a family's whole token can stay on a GPU. It follows from the calls of its passes.
import { type Argument, type Family, leaves } from "../model.ts";

/** The kernels that native/runtime/vulkan/whole/ defines once more, to record commands instead of computing. */
export const TWINS: ReadonlySet<string> = new Set([
  "coli_add",
  "coli_add_weighted",
  "coli_apply_gain",
  "coli_biased_gated",
  "coli_biased_mixture",
  "coli_clip",
  "coli_convolve",
  "coli_delta_rule",
  "coli_embed",
  "coli_gate",
  "coli_gated",
  "coli_give_hidden",
  "coli_grouped_attention",
  "coli_keep_outputs",
  "coli_linear",
  "coli_mixture",
  "coli_multiply",
  "coli_norm",
  "coli_rms_norm",
  "coli_rope",
  "coli_rope_table",
  "coli_route_scored",
  "coli_route_softmax",
  "coli_scale",
  "coli_slice",
  "coli_splice",
  "coli_squash",
  "coli_take_hidden",
]);

/** It reports to the host, and is the same on every back end. */
const TRACE = "coli_trace";

/** Integers stay in RAM, and tables on disk. */
function staysOnHost(argument: Argument): boolean {
  if (argument.kind === "struct") return argument.fields.some(([, field]) => staysOnHost(field));
  if (argument.kind === "list") return argument.items.some(staysOnHost);
  return argument.kind === "member" && ["integers", "table"].includes(argument.member.type);
}

/** What keeps a family's text pass, or its draft head's, from running on a GPU alone. Empty if nothing does. */
export function kernelsWithoutTwin({ forward }: Pick<Family, "forward">): string[] {
  const lacking = leaves(forward).flatMap((step) =>
    step.kind === "call" && step.kernel !== TRACE && (!TWINS.has(step.kernel) || step.args.some(staysOnHost))
      ? [step.kernel]
      : [],
  );
  return [...new Set(lacking)].sort();
}

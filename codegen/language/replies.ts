// Checks a descriptor's `replies`, so that the gateway can read by any that passes.
import { z } from "zod";
import { stepsOf } from "../../launcher/reply-syntax.ts";

const marker = z.string().regex(/\S/, "must hold more than white space");
const variable = z.string().regex(/^[A-Za-z_]\w*$/, "must name a variable of the chat template");
const scalar = z.union([z.string(), z.number(), z.boolean()]);

/** `fields` is matched against the pattern with each run of text as "_". */
function pattern(fields: RegExp, example: string): z.ZodString {
  const outline = (text: string): string =>
    stepsOf(text)
      .map((step, index) => (index % 2 === 1 ? `{${step}}` : step.trim() && "_"))
      .join("");
  return z.string().refine((text) => fields.test(outline(text)), `must be text around its fields, such as ${example}`);
}

const toolSyntax = z
  .strictObject({
    when: marker.optional(),
    section: pattern(/^_\{calls\}_$/, "<calls>{calls}</calls>").optional(),
    call: pattern(
      /^_(\{object\}_?|\{list\}_?|\{name\}(_\{index\})?(_?\{arguments\}_|_\{json\}_?))$/,
      "<call>{object}</call> or <call {name}>{arguments}</call>",
    ),
    argument: pattern(/^_\{key\}_(\{(type|isString)\}_)?\{value\}_(\{key\}_)?$/, "<{key}>{value}</{key}>").optional(),
    alias: marker.optional(),
    item: marker.optional(),
    escaped: z.boolean().optional(),
    argumentsKey: marker.optional(),
    compact: z.boolean().optional(),
    id: pattern(/^_?\{name\}_\{index\}_?$/, "{name}:{index}").optional(),
  })
  .refine(({ call, argument }) => call.includes("{arguments}") === (argument !== undefined), {
    path: ["argument"],
    error: "goes with {arguments} in the call, and only with that",
  });

export const repliesSchema = z.strictObject({
  thinking: z
    .strictObject({
      open: marker,
      close: marker,
      switch: z.strictObject({ variable, on: scalar, off: scalar }).optional(),
      effort: z.strictObject({ variable, levels: z.record(z.string(), scalar) }).optional(),
    })
    .optional(),
  tools: z.array(toolSyntax).min(1).optional(),
  answer: z.strictObject({ open: marker, close: marker }).optional(),
  header: marker.optional(),
  end: marker.optional(),
});

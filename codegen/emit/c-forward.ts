// An engine's forward pass: direct kernel calls, top to bottom.
import { type Action, type Argument, leaves, type Program, type StepOver } from "../model.ts";
import { braces, call, comment, indent, type Piece, statement } from "./c-layout.ts";
import { printSteps } from "./c-steps.ts";
import { C, memberInC, print } from "./terms.ts";

function argument(value: Argument): Piece[] {
  switch (value.kind) {
    case "value":
      return [print(value.value, C)];
    case "member":
      return [(["matrix", "state", "table"].includes(value.member.type) ? "&" : "") + memberInC(value.member)];
    case "word":
      return [`"${value.text}"`];
    case "logits":
      return ["run->logits"];
    case "nothing":
      return ["NULL"];
    case "zero":
      return ["0"];
    case "struct": {
      const given = value.fields.filter(([, { kind }]) => kind !== "nothing" && kind !== "zero");
      return [
        braces(`(${value.type})`, given.length > 0 ? given.map(([name, field]) => designated(name, field)) : ["0"]),
      ];
    }
    case "list":
      return [String(value.items.length), braces(`(${value.type}[])`, value.items.map(listItem))];
  }
}

function designated(name: string, value: Argument): Piece {
  const piece = argument(value)[0] as Piece;
  return typeof piece === "string" ? `.${name} = ${piece}` : { ...piece, open: `.${name} = ${piece.open}` };
}

function listItem(item: Argument): Piece {
  return braces("", item.kind === "struct" ? item.fields.flatMap(([, field]) => argument(field)) : argument(item));
}

function action(step: Action, depth: number): string[] {
  if (step.kind === "note") return ["", `${indent(depth)}// ${comment(step.text)}`];
  return [statement(call(step.kernel, "run", ...step.args.flatMap(argument)), depth)];
}

function passBody(steps: readonly StepOver<Action>[]): string {
  return printSteps(steps, {
    layerCondition: (count) => `layer < ${count} && coli_ok(run->error)`,
    currentLayer: "const Layer *w = &m->layers[layer];",
    // The last layer narrows the batch, and without that the head would write more rows than the logits have.
    afterLayers: "if (!coli_ok(run->error)) return;",
    leaf: action,
  }).join("\n");
}

export function forwardPass({ forward }: Program): { headers: string[]; body: string; draft: string } {
  const headers = leaves(forward).flatMap((step) => (step.kind === "call" ? [step.header] : []));
  return {
    headers: [...new Set(headers)].sort(),
    body: passBody(forward.filter((step) => step.kind !== "branch" || !step.drafts)),
    draft: passBody(forward.flatMap((step) => (step.kind === "branch" && step.drafts ? step.yes : []))),
  };
}

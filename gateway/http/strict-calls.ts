// Sampling doesn't follow a tool's schema. So that a strict tool still never gets other arguments, its calls are checked.
import { runInNewContext } from "node:vm";
import { z } from "zod";
import { messageOf } from "../../launcher/errors.ts";
import type { Tool, ToolCall } from "../conversation.ts";
import { ApiError, invalid, quoted } from "./errors.ts";

export interface DeclaredTool extends Tool {
  readonly strict?: boolean | null | undefined;
}

/** A client's pattern can take for ever. */
function withinASecond<Result>(work: () => Result): Result {
  return runInNewContext("work()", { work }, { timeout: 1000 });
}

function schemaOf({ name, parameters = {} }: Tool): z.ZodType {
  try {
    return z.fromJSONSchema(parameters, { registry: z.registry() });
  } catch (error) {
    throw invalid("tools", `the schema of ${quoted(name)} can't be checked (${messageOf(error)}). Leave out strict.`);
  }
}

function faultOf(schema: z.ZodType, call: ToolCall): string | undefined {
  try {
    const issue = withinASecond(() => schema.safeParse(call.arguments).error?.issues[0]);
    return issue && `${z.core.toDotPath(issue.path) || "arguments"}: ${issue.message}`;
  } catch (error) {
    return messageOf(error);
  }
}

/** The function throws for a call that breaks the schema of a strict tool, or with `allStrict` of any. */
export function callChecker(tools: readonly DeclaredTool[] = [], allStrict = false): (call: ToolCall) => void {
  const schemas = new Map(tools.filter(({ strict }) => strict || allStrict).map((tool) => [tool.name, schemaOf(tool)]));
  return (call) => {
    const schema = schemas.get(call.name);
    const fault = schema ? faultOf(schema, call) : allStrict && "there is no such tool";
    if (!fault) return;
    const message = `The model's call of ${quoted(call.name)} is not valid (${fault}). Ask again.`;
    throw new ApiError(502, "invalid_model_tool_call", message);
  };
}

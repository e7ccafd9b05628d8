// Ways of writing thoughts and tool calls that several families have.
import type { ThinkingSyntax, ToolSyntax } from "coli";

export const thinkTags: ThinkingSyntax = { open: "<think>", close: "</think>" };
export const thinkTagsOnLines: ThinkingSyntax = { open: "<think>\n", close: "\n</think>\n\n" };

export const functionTags: ToolSyntax = {
  call: "<tool_call>\n<function={name}>\n{arguments}</function>\n</tool_call>",
  argument: "<parameter={key}>\n{value}\n</parameter>\n",
};

export const keyValueTags: ToolSyntax = {
  call: "<tool_call>{name}{arguments}</tool_call>",
  argument: "<arg_key>{key}</arg_key><arg_value>{value}</arg_value>",
};

/** The arguments are the names of its three tags. */
export function invokeBlocks(calls: string, invoke: string, parameter: string): ToolSyntax {
  return {
    section: `\n\n<${calls}>\n{calls}</${calls}>`,
    call: `<${invoke} name="{name}">\n{arguments}</${invoke}>\n`,
    argument: `<${parameter} name="{key}" string="{isString}">{value}</${parameter}>\n`,
  };
}

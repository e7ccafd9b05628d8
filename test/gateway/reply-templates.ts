// Small templates that write replies as each family's published one does. They are spelt out, not made from the descriptors.
const opensThinking = `{{ "<think>\\n\\n</think>\\n\\n" if enable_thinking is false else "<think>\\n" }}`;
const thought = `{{ "<think>\\n" + (m.reasoning_content or "") + "\\n</think>\\n\\n" + m.content }}`;
const eachCall = (body: string) => `{% for c in m.tool_calls %}{% set f = c.function %}${body}{% endfor %}`;
const eachArgument = (body: string) => `{% for k, v in f.arguments.items() %}${body}{% endfor %}`;
const value = "(v if v is string else v | tojson)";

function chat(reply: string, opening = "", macros = ""): string {
  return (
    `${macros}{% if tools %}<s>{{ tools | tojson }}</s>{% endif %}{% for m in messages %}<s>{{ m.role }}:` +
    `{% if m.role == "assistant" %}${reply}{% else %}{{ m.tool_call_id }}{{ m.content }}{% endif %}</s>{% endfor %}` +
    `{% if add_generation_prompt %}<s>assistant:${opening}{% endif %}`
  );
}

const functions = chat(
  thought +
    eachCall(
      `{{ "\\n\\n<tool_call>\\n<function=" + f.name + ">\\n" }}` +
        eachArgument(`{{ "<parameter=" + k + ">\\n" + ${value} + "\\n</parameter>\\n" }}`) +
        `{{ "</function>\\n</tool_call>" }}`,
    ),
  opensThinking,
);
const pairs = (opening: string) =>
  chat(
    "<think>{{ m.reasoning_content }}</think>{{ m.content }}" +
      eachCall(
        `<tool_call>{{ f.name }}${eachArgument(`<arg_key>{{ k }}</arg_key><arg_value>{{ ${value} }}</arg_value>`)}</tool_call>`,
      ),
    opening,
  );
const N = "]<]minimax[>[";

/** By family. An empty one stands for the family's own. */
export const TEMPLATES: Record<string, string> = {
  "deepseek-v4": "",
  "deepseek-v41": "",
  "kimi-k3": "",
  qwen36: functions,
  qwen38: functions,
  "qwen3-moe": chat(
    thought +
      eachCall(
        `{{ '\\n<tool_call>\\n{"name": "' + f.name + '", "arguments": ' + f.arguments | tojson + '}\\n</tool_call>' }}`,
      ),
    `{{ "<think>\\n\\n</think>\\n\\n" if enable_thinking is false }}`,
  ),
  glm: pairs(`<think>{{ "</think>" if enable_thinking is false }}`),
  glm53: pairs("<think>"),
  granitemoe: chat("{{ m.content }}"),
  "kimi-linear": chat(
    "{{ m.content }}{% if m.tool_calls %}<|tool_calls_section_begin|>" +
      eachCall("<|tool_call_begin|>{{ c.id }}<|tool_call_argument_begin|>{{ f.arguments | tojson }}<|tool_call_end|>") +
      "<|tool_calls_section_end|>{% endif %}",
  ),
  "minimax-m3": chat(
    `{{ "<mm:think>" + m.reasoning_content if m.reasoning_content }}</mm:think>{{ m.content }}{% if m.tool_calls %}${N}<tool_call>\n` +
      eachCall(`${N}<invoke name="{{ f.name }}">{{ xml(f.arguments) }}${N}</invoke>\n`) +
      `${N}</tool_call>{% endif %}`,
    `{{ {"enabled": "<mm:think>", "disabled": "</mm:think>"}[thinking_mode] if thinking_mode }}`,
    `{% macro xml(x) %}{% if x is mapping %}{% for k, v in x.items() %}${N}<{{ k }}>{{ xml(v) }}${N}</{{ k }}>{% endfor %}` +
      `{% elif x is string %}{{ x }}{% elif x is iterable %}{% for v in x %}${N}<item>{{ xml(v) }}${N}</item>{% endfor %}` +
      "{% else %}{{ x | tojson }}{% endif %}{% endmacro %}",
  ),
  inkling: chat(
    "{% if m.reasoning_content %}<|message_model|><|content_thinking|>{{ m.reasoning_content }}<|end_message|>{% endif %}" +
      "{% if m.content %}<|message_model|><|content_text|>{{ m.content }}<|end_message|>{% endif %}" +
      eachCall(
        "<|message_model|>{{ f.name }}<|content_invoke_tool_json|>" +
          `{{ {"name": f.name, "args": f.arguments} | tojson(separators=(",", ":")) }}<|end_message|>`,
      ),
    "<|message_model|>",
    "effort {{ reasoning_effort }}",
  ),
};

export const PLAIN_TEMPLATE = chat("{{ m.content }}");

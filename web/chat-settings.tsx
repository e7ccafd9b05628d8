import type { VNode } from "preact";
import type { ChatSettings } from "./use-chat.ts";

const NUMBERS = [
  { name: "temperature", label: "Temperature", min: 0, max: 2, step: "any" },
  { name: "top_p", label: "Top-p", min: 0, max: 1, step: "any" },
  { name: "max_tokens", label: "Max tokens", min: 1, max: undefined, step: "1" },
  { name: "seed", label: "Seed", min: 0, max: undefined, step: "1" },
] as const;

const THINKING: Readonly<Record<string, boolean | undefined>> = { Default: undefined, On: true, Off: false };

interface Props {
  readonly isOpen: boolean;
  readonly canThink: boolean;
  onChange(changes: Partial<ChatSettings>): void;
}

/** The server judges the values, and its refusal appears in the conversation. */
export function ChatSettingsForm({ isOpen, canThink, onChange }: Props): VNode {
  return (
    <div class="settings" id="chat-settings" hidden={!isOpen}>
      {NUMBERS.map(({ name, label, ...range }) => (
        <label key={name}>
          {label}
          <input
            type="number"
            placeholder="Default"
            {...range}
            onInput={({ currentTarget: { value } }) => onChange({ [name]: value === "" ? undefined : Number(value) })}
          />
        </label>
      ))}
      {canThink && (
        <label>
          Thinking
          <select onChange={(event) => onChange({ enable_thinking: THINKING[event.currentTarget.value] })}>
            {Object.keys(THINKING).map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
      )}
      <label class="wide">
        System prompt
        <textarea rows={2} onInput={(event) => onChange({ system: event.currentTarget.value })} />
      </label>
    </div>
  );
}

import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { DashboardState } from "../gateway/dashboard/views.ts";
import type { Api } from "./api.ts";
import { AttachButton, FileList, useAttachments } from "./attachments.tsx";
import { ChatSettingsForm } from "./chat-settings.tsx";
import { count, seconds } from "./format.ts";
import { Markdown } from "./markdown.tsx";
import { type ChatSettings, type Exchange, useChat } from "./use-chat.ts";

const REMARKS: Readonly<Record<string, string>> = { length: "Reached the token limit", stopped: "Stopped" };
/** The log follows new text while it is scrolled this close to its end. */
const FOLLOW_PIXELS = 40;

function ExchangeView({ exchange }: { exchange: Exchange }): VNode {
  const { question, files, answer, reasoning, ending, problem, tokens, seconds: took } = exchange;
  const facts = [REMARKS[ending ?? ""], tokens !== undefined && `${count(tokens)} tokens`, took && seconds(took)];
  return (
    <article>
      <FileList files={files} />
      {question && <p class="question plain">{question}</p>}
      <div class="answer">
        {reasoning && (
          <details>
            <summary>{answer || ending ? "Thinking" : "Thinking…"}</summary>
            <p class="plain">{reasoning.trim()}</p>
          </details>
        )}
        <Markdown text={answer} />
        {!ending && !answer && !reasoning && <p class="muted">Reading the prompt…</p>}
        {problem && (
          <p class="problem" role="alert">
            {problem}
          </p>
        )}
        {ending && !problem && <p class="facts">{facts.filter(Boolean).join(" · ")}</p>}
      </div>
    </article>
  );
}

export function Chat({ api, state }: { api: Api; state: DashboardState }): VNode {
  const chat = useChat(api, state.model);
  const [draft, setDraft] = useState("");
  const attachments = useAttachments(state.can.modalities);
  const hasDraft = draft.trim() !== "" || attachments.files.length > 0;
  const [settings, setSettings] = useState<ChatSettings>({ system: "" });
  const [showsSettings, setShowsSettings] = useState(false);
  const log = useRef<HTMLDivElement>(null);
  const input = useRef<HTMLTextAreaElement>(null);
  const follows = useRef(true);

  useLayoutEffect(() => {
    if (follows.current) log.current?.scrollTo(0, log.current.scrollHeight);
  }, [chat.exchanges]);

  function submit(event: Event): void {
    event.preventDefault();
    if (chat.isBusy || !hasDraft) return;
    follows.current = true;
    void chat.send(draft, attachments.files, settings);
    attachments.clear();
    setDraft("");
    input.current?.focus();
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.isComposing) return;
    if (event.key === "Enter" && !event.shiftKey) submit(event);
    if (event.key === "Escape") chat.stop();
  }

  return (
    <section class="card chat" aria-label="Chat" onDragOver={attachments.onDragOver} onDrop={attachments.onDrop}>
      <header>
        <h2>Chat</h2>
        <button
          type="button"
          aria-expanded={showsSettings}
          aria-controls="chat-settings"
          onClick={() => setShowsSettings(!showsSettings)}
        >
          Settings
        </button>
        <button type="button" onClick={chat.clear}>
          New conversation
        </button>
      </header>
      <ChatSettingsForm
        isOpen={showsSettings}
        canThink={state.can.thinking}
        onChange={(changes) => setSettings((old) => ({ ...old, ...changes }))}
      />
      <div
        class="log"
        role="log"
        aria-busy={chat.isBusy}
        ref={log}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
          follows.current = scrollHeight - scrollTop - clientHeight < FOLLOW_PIXELS;
        }}
      >
        {chat.exchanges.length === 0 && (
          <p class="empty">
            {state.can.chat
              ? "Send a message, and watch the model at work."
              : "This model has no chat template. It still answers at /v1/completions."}
          </p>
        )}
        {chat.exchanges.map((exchange, at) => (
          <ExchangeView key={at} exchange={exchange} />
        ))}
      </div>
      {attachments.problem && (
        <p class="problem" role="alert">
          {attachments.problem}
        </p>
      )}
      <FileList files={attachments.files} onRemove={attachments.remove} />
      <form class="composer" onSubmit={submit}>
        <AttachButton modalities={state.can.modalities} onPick={attachments.add} />
        <textarea
          ref={input}
          rows={2}
          aria-label="Message"
          placeholder="Message"
          title="Enter sends, Shift+Enter starts a new line, and Escape stops the answer"
          disabled={!state.can.chat}
          value={draft}
          onInput={(event) => setDraft(event.currentTarget.value)}
          onKeyDown={onKeyDown}
          onPaste={attachments.onPaste}
        />
        {chat.isBusy ? (
          <button key="stop" type="button" onClick={chat.stop}>
            Stop
          </button>
        ) : (
          <button key="send" type="submit" class="primary" disabled={!hasDraft}>
            Send
          </button>
        )}
      </form>
    </section>
  );
}

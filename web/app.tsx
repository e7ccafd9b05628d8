import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Api } from "./api.ts";
import { Chat } from "./chat.tsx";
import { Experts } from "./experts.tsx";
import { count, parameters } from "./format.ts";
import { Memory } from "./memory.tsx";
import { Phases } from "./phases.tsx";
import { Speed } from "./speed.tsx";
import { type Server, useServer } from "./use-server.ts";

const KEY_ITEM = "coli-api-key";

const LINK_NAMES = {
  connecting: "Connecting",
  ready: "Ready",
  locked: "Locked",
  restarting: "Engine restarting",
  offline: "Server unreachable",
};

function Header({ link, snapshot }: Server): VNode {
  const { state, health } = snapshot ?? {};
  const { active = 0, queued = 0 } = health?.scheduler ?? {};
  const busy = link === "ready" && active > 0;
  const size = state?.parameters;
  return (
    <header class="top">
      <img src="dashboard/icon.svg" alt="" width={18} height={18} />
      <h1>coli</h1>
      {state && size && (
        <p class="model">
          <strong>{state.model}</strong>
          <span>
            {state.family} · {parameters(size.total)} parameters
            {state.atlas && `, ${parameters(size.active)} active`} · context {count(state.context)}
          </span>
        </p>
      )}
      <p class={`status ${busy ? "busy" : link}`} role="status">
        {busy ? `${active} running${queued ? `, ${queued} queued` : ""}` : LINK_NAMES[link]}
      </p>
    </header>
  );
}

function KeyForm({ refused, onKey }: { refused: boolean; onKey(key: string): void }): VNode {
  const [key, setKey] = useState("");
  const submit = (event: Event): void => {
    event.preventDefault();
    onKey(key.trim());
  };
  return (
    <form class="card key" onSubmit={submit}>
      <h2>This server needs its API key</h2>
      <p class="muted">It is the value of --api-key or COLI_API_KEY. This tab keeps it until it closes.</p>
      <label>
        API key
        {/* No other characters can go in a header. */}
        <input
          type="password"
          autocomplete="off"
          required
          pattern="[ -~]+"
          value={key}
          onInput={(event) => setKey(event.currentTarget.value)}
        />
      </label>
      {refused && (
        <p class="problem" role="alert">
          The server refused that key.
        </p>
      )}
      <button type="submit" class="primary">
        Unlock
      </button>
    </form>
  );
}

export function App(): VNode {
  const [api, setApi] = useState(() => new Api(sessionStorage.getItem(KEY_ITEM) ?? ""));
  const server = useServer(api);
  const { link, snapshot } = server;
  const unlock = (key: string): void => {
    sessionStorage.setItem(KEY_ITEM, key);
    setApi(new Api(key));
  };
  return (
    <div class="app">
      <Header {...server} />
      {link === "locked" && <KeyForm refused={api.key !== ""} onKey={unlock} />}
      {link !== "locked" && snapshot && (
        <main>
          <Chat api={api} state={snapshot.state} />
          <div class="panels">
            <Speed state={snapshot.state} />
            {snapshot.map && <Experts api={api} snapshot={snapshot} map={snapshot.map} />}
            <Phases profile={snapshot.profile} hasExperts={snapshot.map !== undefined} />
            <Memory snapshot={snapshot} />
          </div>
        </main>
      )}
    </div>
  );
}

// Keeps a copy of what the server knows.
import { useEffect, useState } from "preact/hooks";
import type { AtlasView, DashboardState } from "../gateway/dashboard/views.ts";
import type { Api, ExpertMap, Health, Turn } from "./api.ts";

const POLL_MS = 700;

export interface Snapshot {
  readonly health: Health;
  readonly state: DashboardState;
  /** `seq` counts all turns, and `turns` are the latest. */
  readonly profile: { readonly seq: number; readonly turns: readonly Turn[] };
  readonly map: ExpertMap | undefined;
  readonly atlas: AtlasView | null;
}

export interface Server {
  readonly link: "connecting" | "ready" | "locked" | "restarting" | "offline";
  /** The last that was had. */
  readonly snapshot?: Snapshot | undefined;
}

/** Calls `poll` again a while after each call has ended, unless the page is hidden. Answers how to stop. */
export function repeat(poll: (isStopped: () => boolean) => Promise<void>, milliseconds: number): () => void {
  let stopped = false;
  const again = async (): Promise<void> => {
    if (stopped) return;
    if (!document.hidden) await poll(() => stopped);
    setTimeout(again, milliseconds);
  };
  void again();
  return () => {
    stopped = true;
  };
}

async function look(api: Api, { link, snapshot }: Server): Promise<Server> {
  try {
    const health = await api.health();
    if (health.status === "restarting") return { link: "restarting", snapshot };
    if (health.status !== "ok") return { link: "offline", snapshot };
    if (!health.scheduler) return { link: "locked", snapshot };
    const [state, profile] = await Promise.all([
      api.json<DashboardState>("dashboard/state"),
      api.json<Snapshot["profile"]>("profile"),
    ]);
    // The large parts are fetched only when they have changed. After a gap, it may be another model.
    const known = link === "ready" ? snapshot : undefined;
    const measuredAt = state.atlas?.measuredAt;
    const map = !state.atlas ? undefined : known?.profile.seq === profile.seq ? known.map : await api.expertMap();
    const hasAtlas = known && known.state.atlas?.measuredAt === measuredAt;
    const atlas = !measuredAt ? null : hasAtlas ? known.atlas : await api.json<AtlasView>("dashboard/atlas");
    return { link: "ready", snapshot: { health, state, profile, map, atlas } };
  } catch {
    return { link: "offline", snapshot };
  }
}

export function useServer(api: Api): Server {
  const [server, setServer] = useState<Server>({ link: "connecting" });
  useEffect(() => {
    let latest: Server = { link: "connecting" };
    setServer(latest);
    return repeat(async (isStopped) => {
      latest = await look(api, latest);
      if (!isStopped()) setServer(latest);
    }, POLL_MS);
  }, [api]);
  return server;
}

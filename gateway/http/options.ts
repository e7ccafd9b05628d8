import type { Settings } from "../../launcher/settings.ts";

export interface ServeOptions extends Settings {
  /** For requests that don't say. Left out, the chat template decides. */
  readonly think?: boolean | undefined;
  /** The port is taken and the model's folder is known, but the model is not yet loaded. */
  readonly onLoading?: (loading: { url: string; port: number; model: string }) => void;
}

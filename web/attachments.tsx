// The images and audio that go with a message: picked, pasted or dropped.
import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { DashboardState } from "../gateway/dashboard/views.ts";
import { messageOf } from "./format.ts";

type Modality = DashboardState["can"]["modalities"][number];

export interface Attached {
  readonly modality: Modality;
  readonly name: string;
  /** A data URL. */
  readonly url: string;
}

export interface Attachments {
  readonly files: readonly Attached[];
  /** Why the last files were not all taken. */
  readonly problem: string;
  add(files: readonly File[]): Promise<void>;
  remove(file: Attached): void;
  clear(): void;
  onPaste(event: ClipboardEvent): void;
  onDragOver(event: DragEvent): void;
  onDrop(event: DragEvent): void;
}

const KINDS = {
  image: { words: "PNG, JPEG or WebP images", types: ["image/png", "image/jpeg", "image/webp"] },
  audio: { words: "WAV audio", types: ["audio/wav", "audio/x-wav", "audio/wave", "audio/vnd.wave"] },
};
/** As base64, it fills the server's default limit of a body. */
const MOST_BYTES = 48 << 20;

function wordsFor(modalities: readonly Modality[]): string {
  return modalities.map((modality) => KINDS[modality].words).join(" and ") || "only text";
}

async function read(file: File, modalities: readonly Modality[]): Promise<Attached> {
  const { name } = file;
  const modality = modalities.find((each) => KINDS[each].types.includes(file.type));
  if (!modality) throw new Error(`${name} is not attached: this model takes ${wordsFor(modalities)}.`);
  if (file.size > MOST_BYTES) throw new Error(`${name} is not attached: it is larger than ${MOST_BYTES >> 20} MiB.`);
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ modality, name, url: reader.result as string });
    reader.onerror = () => reject(new Error(`${name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

/** The files go ahead of the text. */
export function contentOf(text: string, files: readonly Attached[]): string | object[] {
  if (files.length === 0) return text;
  const parts = files.map(({ modality, url }) =>
    modality === "image"
      ? { type: "image_url", image_url: { url } }
      : { type: "input_audio", input_audio: { data: url.slice(url.indexOf(",") + 1), format: "wav" } },
  );
  return text ? [...parts, { type: "text", text }] : parts;
}

export function useAttachments(modalities: readonly Modality[]): Attachments {
  const [files, setFiles] = useState<readonly Attached[]>([]);
  const [problem, setProblem] = useState("");

  async function add(given: readonly File[]): Promise<void> {
    const results = await Promise.allSettled(given.map((file) => read(file, modalities)));
    setFiles((old) => old.concat(results.flatMap((result) => (result.status === "fulfilled" ? result.value : []))));
    setProblem(results.flatMap((result) => (result.status === "rejected" ? messageOf(result.reason) : [])).join(" "));
  }

  function take(event: Event, transfer: DataTransfer | null): void {
    if (!transfer?.files.length) return;
    event.preventDefault();
    void add(Array.from(transfer.files));
  }

  return {
    files,
    problem,
    add,
    remove: (file) => setFiles((old) => old.filter((each) => each !== file)),
    clear() {
      setFiles([]);
      setProblem("");
    },
    onPaste(event) {
      // Office programs put a picture of copied text beside the text.
      if (!event.clipboardData?.getData("text/plain")) take(event, event.clipboardData);
    },
    onDragOver(event) {
      if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
    },
    onDrop: (event) => take(event, event.dataTransfer),
  };
}

export function FileList({
  files,
  onRemove,
}: {
  files: readonly Attached[];
  onRemove?: (file: Attached) => void;
}): VNode | null {
  if (files.length === 0) return null;
  return (
    <ul class="files" aria-label="Attached files">
      {files.map((file, at) => (
        <li key={at}>
          {file.modality === "image" ? (
            <img src={file.url} alt={file.name} title={file.name} />
          ) : (
            <span>♪ {file.name}</span>
          )}
          {onRemove && (
            <button type="button" aria-label={`Remove ${file.name}`} onClick={() => onRemove(file)}>
              ×
            </button>
          )}
        </li>
      ))}
    </ul>
  );
}

export function AttachButton({
  modalities,
  onPick,
}: {
  modalities: readonly Modality[];
  onPick: (files: readonly File[]) => void;
}): VNode | null {
  const picker = useRef<HTMLInputElement>(null);
  if (modalities.length === 0) return null;
  return (
    <>
      <input
        ref={picker}
        type="file"
        hidden
        multiple
        accept={modalities.flatMap((modality) => KINDS[modality].types).join()}
        onChange={({ currentTarget }) => {
          onPick(Array.from(currentTarget.files ?? []));
          currentTarget.value = "";
        }}
      />
      <button
        type="button"
        title={`Pick, paste or drop ${wordsFor(modalities)}`}
        onClick={() => picker.current?.click()}
      >
        Attach
      </button>
    </>
  );
}

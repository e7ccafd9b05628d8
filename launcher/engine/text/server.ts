// Colibrì's serve protocol, which deals in text, over one of our engines, which deals in ids (docs/protocol.md).
import { isUtf8 } from "node:buffer";
import { messageOf, Refusal } from "../../errors.ts";
import type { Placed } from "../../media/media.ts";
import { placeMedia } from "../../media/place.ts";
import type { Checkpoint } from "../../model/checkpoint.ts";
import { placeholdersOf } from "../../model/towers.ts";
import type { TextCodec } from "../../text/tokenizer.ts";
import { type EngineClient, EngineError, type Reply, type Request, type Turn } from "../client.ts";
import type { Logprobs } from "../turn.ts";
import { type Received, receive } from "./codec.ts";
import { imageBytesOf, imageIn, soundsIn } from "./media.ts";
import { Output } from "./output.ts";
import { Pins } from "./pins.ts";
import { conversationIn, RecordReply } from "./records.ts";
import { type Submission, submissionOf } from "./submission.ts";

export interface TextModel {
  readonly client: EngineClient;
  readonly checkpoint: Checkpoint;
  readonly codec: TextCodec;
  readonly context: number;
  readonly slots: number;
  readonly stops: readonly number[];
  /** Of new tokens in a turn. */
  readonly ceiling: number;
  readonly pins: number;
  /** Of one image or sound. By default none is taken. */
  readonly imageTokens?: number;
  readonly audioTokens?: number;
  readonly seed?: number | undefined;
}

/** A SUBMIT that has been accepted. It may take several of the engine's turns. */
interface Job extends Submission {
  readonly id: string;
  readonly prompt: readonly number[];
  readonly media: readonly Placed[];
  readonly fromRecords: boolean;
  ending?: "stop" | "cancel";
  turn?: Turn;
}

const ID_BYTES = 63;

function refused(code: string, detail?: string): EngineError {
  return new EngineError(code, detail ? `${code} ${detail}` : code);
}

class TextServer {
  private readonly jobs = new Map<string, Job>();
  private readonly answers = new Set<Promise<void>>();
  private readonly pins: Pins;
  /** For the SUBMIT of the same id. */
  private image: Received | undefined;

  constructor(
    private readonly model: TextModel,
    private readonly output: Output,
  ) {
    this.pins = new Pins(model.client, model.pins, !model.checkpoint.family.capabilities.includes("truncate"));
  }

  handle(frame: Received): void {
    const [verb, id] = frame.fields;
    if (id === undefined || id.length > ID_BYTES || /[^!-~\x80-\xff]/.test(id)) {
      this.output.error("0", `BAD_REQUEST A request needs an id of at most ${ID_BYTES} bytes.`);
    } else if (verb === "IMAGE") {
      this.image = frame; // a request has one last frame, and its SUBMIT gets that
    } else if (verb === "STOP" || verb === "CANCEL") {
      this.end(id, verb === "STOP" ? "stop" : "cancel");
    } else {
      this.submit(id, frame);
    }
  }

  async finish(): Promise<void> {
    await Promise.all(this.answers);
  }

  private end(id: string, how: "stop" | "cancel"): void {
    const job = this.jobs.get(id);
    if (!job) {
      this.output.error(id, "NOT_FOUND");
      return;
    }
    job.ending ??= how;
    job.turn?.[job.ending]();
  }

  private submit(id: string, frame: Received): void {
    let job: Job;
    try {
      job = this.jobOf(id, frame);
    } catch (error) {
      this.output.error(id, error instanceof EngineError ? error.message : `BAD_REQUEST ${messageOf(error)}`);
      return;
    }
    this.jobs.set(id, job);
    this.output.accept(id, job.prompt.length);
    const release = (): void => {
      this.jobs.delete(id);
      this.answers.delete(answer);
    };
    const answer: Promise<void> = this.run(job).then(
      (reply) => {
        release();
        this.output.done(id, job.prompt.length, reply);
      },
      (error: unknown) => {
        release();
        this.output.error(id, messageOf(error));
      },
    );
    this.answers.add(answer);
  }

  private jobOf(id: string, frame: Received): Job {
    const { slots, context, checkpoint } = this.model;
    const image = this.image?.fields[1] === id ? this.image : undefined;
    this.image = undefined;
    if (this.jobs.has(id)) throw refused("DUPLICATE_ID");
    if (frame.fault) throw new EngineError("BAD_REQUEST", frame.fault);
    if (frame.fields[0] === "DECIDE") throw new Refusal("DECIDE is not implemented.");
    const submission = submissionOf(frame, slots);
    if ([...this.jobs.values()].some(({ slot }) => slot === submission.slot)) throw refused("SLOT_BUSY");
    const opening = checkpoint.family.colibri?.chatRecords;
    const fromRecords =
      opening !== undefined && frame.payload.toString("latin1", 0, opening.length + 1) === `${opening}\n`;
    const ids = this.encode(frame.payload, submission.ids ? "ids" : fromRecords ? "records" : "text");
    const { vocabulary } = checkpoint.sizes;
    if (!ids.every((token) => token < vocabulary)) throw new Refusal(`Token ids run from 0 to ${vocabulary - 1}.`);
    const { prompt, media } = this.place(ids, image, submission);
    if (prompt.length === 0) throw refused("EMPTY_PROMPT");
    if (prompt.length + Math.min(submission.maxTokens, 1) > context)
      throw refused("CONTEXT_EXCEEDED", `${prompt.length} ${context}`);
    return { ...submission, id, prompt, media, fromRecords };
  }

  private place(
    ids: readonly number[],
    image: Received | undefined,
    { logprobs, pin, audio }: Submission,
  ): Pick<Job, "prompt" | "media"> {
    if (!image && !audio) return { prompt: ids, media: [] };
    const { checkpoint, imageTokens = 0, audioTokens = 0 } = this.model;
    try {
      const images = image ? [imageIn(image, checkpoint, imageTokens)] : [];
      const sounds = audio ? soundsIn(audio, ids, checkpoint, audioTokens) : [];
      if (logprobs || pin) throw new Refusal("A prompt with an image or audio takes neither logprobs nor pin.");
      return placeMedia(ids, [...images, ...sounds], placeholdersOf(checkpoint));
    } catch (error) {
      throw image && error instanceof Refusal ? refused("BAD_IMAGE", error.message) : error;
    }
  }

  private encode(payload: Buffer, form: "ids" | "records" | "text"): number[] {
    const { codec } = this.model;
    if (payload.includes(0) || !isUtf8(payload)) throw new Refusal("The prompt must be UTF-8, with no NUL.");
    const text = payload.toString();
    if (form === "ids")
      return (text.match(/\S+/g) ?? []).map((word) => (/^\d+$/.test(word) ? Number(word) : Number.NaN));
    if (form === "text") return text ? codec.encodePieces([{ text, plain: false }]) : [];
    const { messages, tools, thinking } = conversationIn(payload);
    return codec.encodeChat(messages, { tools, thinking: codec.chatFormat().switch ? thinking : undefined });
  }

  private async run(job: Job): Promise<Reply> {
    const { codec, checkpoint, stops, ceiling, seed } = this.model;
    const { id, slot, prompt, temperature, topP } = job;
    const logprobs = job.logprobs || undefined;
    const onEcho = (position: number, scores?: Logprobs): void =>
      this.output.echo(id, codec.tokenBytes(prompt[position] as number), position, scores);

    const pinned = await this.pins.resume(slot, prompt, logprobs !== undefined);
    if (logprobs && pinned === 0) onEcho(0);
    let echoing: Partial<Request> = logprobs ? { logprobs, echoFrom: Math.max(pinned, 1), onEcho } : {};
    if (job.pin && this.pins.needSnapshots && prompt.length > 1) {
      const read = await this.turn(job, { ...echoing, ...this.allButLast(prompt, onEcho) });
      if (job.ending) return this.cutShort(job, read);
      echoing = { logprobs };
    }
    if (job.pin) await this.pins.add(slot, prompt);

    const records =
      job.fromRecords && !logprobs
        ? new RecordReply(checkpoint.family.replies ?? {}, (channel, bytes) => this.output.text(channel, id, bytes))
        : undefined;
    if (records) this.output.text("TOOL", id, new Uint8Array());
    const reply = await this.turn(job, {
      ...echoing,
      prompt,
      media: job.media,
      maxTokens: Math.min(job.maxTokens, ceiling),
      temperature,
      topP,
      seed,
      stops,
      onRouted: (step) => this.output.routed(step),
      onToken: (token, scores) => {
        if (records) records.push(codec.tokenBytes(token), codec.isControl(token));
        else this.output.text("DATA", id, codec.tokenBytes(token), scores);
      },
    });
    records?.end();
    this.pins.note(slot, [...prompt, ...reply.ids.slice(0, -1)]);
    return reply;
  }

  /** As the one token that a reply may have, the last is scored but not read. */
  private allButLast(prompt: readonly number[], onEcho: (position: number, scores: Logprobs) => void): Request {
    const last = prompt.at(-1) as number;
    const mask = new Int32Array((last >> 5) + 1);
    mask[last >> 5] = 1 << (last % 32);
    return {
      prompt: prompt.slice(0, -1),
      maxTokens: 1,
      constraint: { mask: () => mask, accept() {} },
      onToken: (_, scores) => scores && onEcho(prompt.length - 1, scores),
    };
  }

  private cutShort(job: Job, read: Reply): Reply {
    if (job.ending === "cancel") throw refused("CANCELLED");
    return { ...read, ids: [], limited: false };
  }

  private turn(job: Job, request: Request): Promise<Reply> {
    job.turn = this.model.client.start(job.slot, request);
    if (job.ending) job.turn[job.ending]();
    return job.turn.done;
  }
}

/** From the handshake until the input has ended and the running turns are done, or the engine has gone. */
export async function serveText(
  model: TextModel,
  input: AsyncIterable<Buffer>,
  write: (bytes: Buffer) => void,
): Promise<void> {
  const output = new Output(write, model.client.telemetry);
  const server = new TextServer(model, output);
  const imageBytes = imageBytesOf(model.checkpoint, model.imageTokens ?? 0);
  output.greet(imageBytes > 0);
  const reading = async (): Promise<undefined> => {
    for await (const frame of receive(input, imageBytes)) server.handle(frame);
  };
  const failure = await Promise.race([reading(), model.client.ended]);
  await server.finish();
  if (failure) throw new Refusal(failure);
}

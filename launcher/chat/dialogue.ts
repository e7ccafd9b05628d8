// The conversation of `coli chat`, and its commands.
import type { Message } from "../../gateway/conversation.ts";
import { Refusal } from "../errors.ts";
import { readMediaFile } from "../media/files.ts";
import type { MediaFile } from "../media/media.ts";
import { readDocument } from "./documents.ts";
import { type LineSource, readEntry } from "./input.ts";
import { ContextFull, type Partner, type Question } from "./partner.ts";
import { AnswerView, remark, speedLine } from "./screen.ts";

export interface DialogueOptions extends Pick<Question, "maxTokens" | "sampling" | "thinking"> {
  readonly system: string | undefined;
  readonly documents: readonly string[];
  readonly files: readonly MediaFile[];
  readonly stats: "full" | "compact" | "off" | undefined;
}

const HELP = `:reset       forget the conversation
:more        go on with the last answer
:file PATH   send a text file with the next message
:image PATH  send an image with it
:audio PATH  send a WAV file with it
:q           leave, as Ctrl-D does
Ctrl-C stops an answer. A line that ends in \\ goes on, and so does text that is pasted or between two lines of """.`;

const EXAMPLES = { file: "notes.txt", image: "photo.jpg", audio: "question.wav" };

/** With a slash, only a command's own name is one, since a message may start with a path. */
const COMMAND =
  /^(?::(?=[a-z]{2}|q$)|\/(?=(?:reset|more|file|image|audio|help|quit|exit)(?:\s|$)))([a-z]+)(?:\s+(.*))?$/is;

export class Dialogue {
  private messages: Message[] = [];
  private documents: readonly string[];
  private files: readonly MediaFile[] = [];
  private answering: AbortController | undefined;
  private leaving = false;
  /** Messages and commands that were refused. */
  failures = 0;

  constructor(
    private readonly partner: Partner,
    private readonly source: LineSource,
    private readonly options: DialogueOptions,
  ) {
    this.documents = options.documents;
  }

  async run(): Promise<void> {
    for (const file of this.options.files) this.attach(file);
    while (!this.leaving) {
      const entry = await readEntry(this.source);
      if (!entry || this.leaving) return;
      const [, command, argument] = (entry.isLine && COMMAND.exec(entry.text.trim())) || [];
      try {
        if (command) await this.obey(command.toLowerCase(), argument);
        else if (entry.text.trim()) await this.say(entry.text);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        this.failures++;
        remark(error instanceof ContextFull ? this.contextFull("This doesn't fit in the context") : error.message);
      }
    }
  }

  leave(): void {
    this.leaving = true;
    this.answering?.abort();
  }

  private contextFull(news: string): string {
    return `${news}. Type :reset to forget the conversation, or ${this.partner.moreContext}.`;
  }

  private attach(file: MediaFile): void {
    if (this.partner.modalities?.includes(file.modality) === false)
      throw new Refusal(`Cannot attach ${file.name}: ${this.partner.name} takes no ${file.modality} input.`);
    this.files = [...this.files, file];
  }

  private async obey(command: string, argument: string | undefined): Promise<void> {
    if (command === "file" || command === "image" || command === "audio") {
      if (!argument) throw new Refusal(`Name the file, as in :${command} ${EXAMPLES[command]}.`);
      const path = argument.replace(/^(["'])(.*)\1$/, "$2");
      if (command === "file") this.documents = [...this.documents, readDocument(path)];
      else this.attach(readMediaFile(command, path));
      remark("It goes with your next message.");
    } else if (argument || !["q", "quit", "exit", "reset", "more", "help"].includes(command)) {
      throw new Refusal(`There is no command :${command}${argument ? " that takes text" : ""}. :help lists them.`);
    } else if (command === "reset") {
      [this.messages, this.documents, this.files] = [[], [], []];
      remark("The conversation is forgotten.");
    } else if (command === "more") {
      const last = this.messages.at(-1);
      if (!last) throw new Refusal("There is no answer to go on with yet.");
      await this.answer(this.messages.slice(0, -1), last);
    } else if (command === "help") {
      remark(HELP);
    } else {
      this.leave();
    }
  }

  private async say(text: string): Promise<void> {
    const whole = this.documents.join("") + text;
    const message: Message = { role: "user", content: this.files.length > 0 ? [...this.files, whole] : whole };
    try {
      await this.answer([...this.messages, message]);
    } catch (error) {
      // A file that was refused would have every later message refused too.
      if (this.files.length > 0) remark("The message's images and audio are no longer attached.");
      this.files = [];
      throw error;
    }
    if (this.messages.includes(message)) [this.documents, this.files] = [[], []];
  }

  /** What was shown of an answer stays in the conversation. A message that got none is taken back. */
  private async answer(earlier: readonly Message[], begun?: Message): Promise<void> {
    const { system, maxTokens, sampling, thinking, stats } = this.options;
    const opening: Message[] = system ? [{ role: "system", content: system }] : [];
    const messages = [...opening, ...earlier, ...(begun ? [begun] : [])];
    const said = { text: String(begun?.content ?? ""), reasoning: begun?.reasoning ?? "" };
    const [view, answering, began] = [new AnswerView(), new AbortController(), performance.now()];
    const { signal } = answering;
    this.answering = answering;
    this.source.onInterrupt(() => answering.abort());
    const keep = (): void => {
      this.messages = [...earlier, { role: "assistant", content: said.text, reasoning: said.reasoning || undefined }];
    };
    const question = { messages, continues: begun !== undefined, maxTokens, sampling, thinking, signal };
    const summary = await this.partner
      .answer(question, (kind, text) => {
        if (signal.aborted) return;
        said[kind] += text;
        view.show(kind, text);
        keep();
      })
      .catch((error) => {
        if (!signal.aborted) throw error;
      })
      .finally(() => view.end());
    if (!summary || signal.aborted) {
      if (!this.leaving) remark(said.text || said.reasoning ? "Stopped. :more goes on." : "Stopped.");
      return;
    }
    keep();
    if (stats !== "off") remark(speedLine(summary, (performance.now() - began) / 1000, stats === "compact"));
    if (summary.limited && summary.newTokens < maxTokens) remark(this.contextFull("The context is full"));
    else if (summary.limited) remark(`The answer was cut at ${maxTokens} tokens (--max-tokens). :more goes on.`);
  }
}
